"""The package as users get it: built, installed afresh, and run away from the checkout."""

import csv
import sys
import zipfile

import pytest

import speechzoo
from speechzoo.audio import builtin_speech
from tests.integration.environments import ROOT, Python, run

pytestmark = pytest.mark.integration
PACKAGES = {"speechzoo"} | {
    f"speechzoo_{name}" for name in ("configs", "conversion", "models", "pipeline")
}


def fresh(folder, requirement):
    run(sys.executable, "-m", "venv", folder)
    environment = Python(folder)
    environment.python("-m", "pip", "install", "--quiet", requirement)
    return environment


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist first, and the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def base(wheel, tmp_path_factory):
    return fresh(tmp_path_factory.mktemp("base"), wheel)


@pytest.fixture(scope="module")
def nisqa(zoo):
    return zoo("nisqa")


def assert_scores(environment, bundle, folder):
    result = environment.command("speechzoo", "score", builtin_speech(), "-m", bundle, cwd=folder)
    [row] = csv.DictReader(result.stdout.splitlines())
    expected = speechzoo.load(bundle).score(builtin_speech())
    assert float(row["mos_pred"]) == pytest.approx(expected.mos, abs=1e-5)


def test_the_wheel_holds_five_packages_and_no_weights(wheel):
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert {name.split("/")[0] for name in names} == PACKAGES
    assert "speechzoo_configs/model/nisqa.yaml" in names
    assert not [name for name in names if name.endswith((".onnx", ".pt", ".tar", ".jit", ".bin"))]


def test_the_base_install_scores_without_torch_or_hydra(base, nisqa, tmp_path):
    for module in ("torch", "hydra", "onnx"):
        assert base.python("-c", f"import {module}", check=False, cwd=tmp_path).returncode
    assert_scores(base, nisqa, tmp_path)
    base.command("speechzoo", "check", nisqa, cwd=tmp_path)
    assert "nisqa_tts" in base.command("speechzoo", "list", cwd=tmp_path).stdout


def test_the_base_install_stays_under_250_mb(base):
    files = [path for path in base.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 250e6


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (["speechzoo-export"], "export"),
        (["speechzoo", "savedmodel", "{}", "-o", "x"], "tensorflow"),
    ],
)
def test_a_missing_extra_is_one_line(base, nisqa, tmp_path, command, extra):
    result = base.command(*(part.format(nisqa) for part in command), check=False, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert f'pip install ".[{extra}]"' in line


def test_an_install_from_git_scores(nisqa, tmp_path):
    assert_scores(fresh(tmp_path / "venv", f"git+{ROOT.as_uri()}"), nisqa, tmp_path)


def test_the_installed_wheel_exports(wheel, tmp_path):
    """The wheel's own code and recipes, on this environment's torch."""
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel)
    options = {"env": {"PYTHONPATH": str(site)}, "cwd": tmp_path}
    for package in PACKAGES:
        find = f"import importlib.util as u; print(u.find_spec('{package}').origin)"
        assert run(sys.executable, "-c", find, **options).stdout.startswith(str(site))
    assert "against the original" in run(site / "bin/speechzoo-export", **options).stderr
    assert speechzoo.load(tmp_path / "onnx_exports/silero_vad").detect(builtin_speech())
