"""The lowest version of each base dependency that `pyproject.toml` admits really works."""

import csv
import io
import os
import sys

import pytest

import speechzoo
from speechzoo.audio import builtin_speech
from tests.integration.environments import PROJECT, ROOT, RUNTIME, python_environment, run

pytestmark = pytest.mark.integration
FLOORS = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]


@pytest.fixture(scope="module")
def lowest():
    assert all("==" in floor for floor in FLOORS), "Every base dependency states its floor."
    return python_environment(*FLOORS, source=True)


def test_the_commands_run_on_the_lowest_versions(lowest, zoo, tmp_path):
    def command(*arguments):
        roots = {"PYTHONPATH": os.pathsep.join(map(str, [*RUNTIME, ROOT / "configs"]))}
        return lowest.python("-m", "speechzoo", *arguments, cwd=tmp_path, env=roots).stdout

    nisqa = zoo("nisqa")
    (tmp_path / "list.csv").write_text(f"path\n{builtin_speech()}\n", "utf-16")
    command("score", "list.csv", "-m", nisqa, "-o", "scores.csv")
    [row] = csv.DictReader(io.StringIO((tmp_path / "scores.csv").read_text("utf-8")))
    expected = speechzoo.load(nisqa).score(builtin_speech())
    assert float(row["mos_pred"]) == pytest.approx(expected.mos, abs=1e-4)

    empty_cache = {"SPEECHZOO_CACHE": str(tmp_path / "cache")}
    detect = "-m", "speechzoo", "detect", builtin_speech()
    ready = lowest.python(*detect, cwd=tmp_path, env=empty_cache).stdout
    assert len(ready.splitlines()) > 1
    assert ready == command("detect", builtin_speech(), "-m", zoo("silero_vad"))
    assert "Evidence: original" in command("info", nisqa)
    assert "nisqa_tts" in command("list")
    assert "--resume" in command("score", "--help")


def test_the_hub_tests_pass_on_the_lowest_client():
    """They export with this environment's torch, so the old client is put in front of its own."""
    [floor] = [floor for floor in FLOORS if floor.startswith("huggingface_hub")]
    [packages] = python_environment(floor).folder.glob("lib/*/site-packages")
    # Loading every plugin would include the newer client's.
    variables = {"PYTHONPATH": str(packages), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    show = "import huggingface_hub; print(huggingface_hub.__version__)"
    assert run(sys.executable, "-c", show, env=variables).stdout.startswith(floor.split("==")[1])

    tests = [f"tests/hub/test_{name}.py" for name in ("download", "publish", "commands")]
    plugins = "-p", "xdist.plugin", "-p", "no:cacheprovider"
    run(sys.executable, "-m", "pytest", "-q", *plugins, *tests, env=variables, cwd=ROOT)
