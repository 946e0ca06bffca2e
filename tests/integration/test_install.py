"""The package as users get it: built, installed afresh, and run away from the checkout."""

import contextlib
import csv
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile

import speechzoo
from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.bundle.blueprint import SHIPPED, ready_names
from speechzoo.tables.paths import has_audio_suffix
from tests.hub.server import Hub
from tests.integration.environments import ROOT, Python, run
from tests.quality.originals import original_of
from tests.stanza import treebanks
from tests.stanza.hub import downloads, host

pytestmark = pytest.mark.integration
PACKAGES = {"speechzoo"} | {
    f"speechzoo_{name}" for name in ("configs", "conversion", "models", "pipeline")
}


COLUMNS = ("mos", "noi", "dis", "col", "loud")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist first, and the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The README's install, of the last commit."""
    folder = tmp_path_factory.mktemp("base")
    run(sys.executable, "-m", "venv", folder)
    environment = Python(folder)
    environment.python("-m", "pip", "install", "--quiet", f"git+{ROOT.as_uri()}")
    return environment


@pytest.fixture
def speechzoo_command(base, tmp_path):
    """Runs `speechzoo` in the base install, in an empty folder and with an empty cache."""

    def call(*arguments, **options):
        empty = {"SPEECHZOO_CACHE": str(tmp_path / "cache")}
        return base.command("speechzoo", *arguments, cwd=tmp_path, env=empty, **options)

    return call


def rows(result):
    return list(csv.DictReader(result.stdout.splitlines()))


def test_the_wheel_holds_five_packages_and_no_weights(wheel):
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert {name.split("/")[0] for name in names} == PACKAGES
    assert "speechzoo_configs/model/nisqa.yaml" in names
    assert not [name for name in names if name.endswith((".onnx", ".pt", ".tar", ".jit", ".bin"))]
    shipped = [path for path in SHIPPED.rglob("*") if path.is_file()]
    assert {path.relative_to(ROOT / "src").as_posix() for path in shipped} < set(names)
    assert wheel.stat().st_size < 10e6


def test_the_base_install_is_under_300_mb_and_has_no_torch(base, tmp_path):
    files = [path for path in base.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 300e6
    for module in ("torch", "hydra", "onnx", "silero_vad"):
        assert base.python("-c", f"import {module}", check=False, cwd=tmp_path).returncode


@pytest.mark.parametrize(
    ("options", "checkpoint"),
    [
        ([], "nisqa.tar"),
        (["--model", "nisqa_mos"], "nisqa_mos_only.tar"),
        (["--model", "nisqa_tts"], "nisqa_tts.tar"),
    ],
)
def test_the_first_command_scores_as_the_original_does(
    speechzoo_command, checkpoints, test_data, options, checkpoint
):
    with (test_data / "speech/expected.csv").open() as file:
        expected = [row for row in csv.DictReader(file) if row["checkpoint"] == checkpoint]
    clips = [test_data / "speech" / row["file"] for row in expected]
    result = speechzoo_command("score", *clips, *options, check=False)
    assert "Non-commercial use only" in result.stderr
    assert len(expected) == 33
    for ours, theirs in zip(rows(result), expected, strict=True):
        if theirs["file"] == "edge_silence_16k.wav":
            assert "digital silence" in ours["error"]
            continue
        for column in filter(theirs.get, COLUMNS):
            assert float(ours[f"{column}_pred"]) == pytest.approx(float(theirs[column]), abs=1e-4)


@pytest.mark.parametrize("name", ["dnsmos", "distill_mos"])
def test_every_recording_scores_as_in_its_authors_package(base, test_data, tmp_path, name):
    """Alone and in a ragged batch, with the weights from the package index."""
    clips = sorted(path for path in (test_data / "speech").iterdir() if has_audio_suffix(path.name))
    assert len(clips) == 33
    script = ROOT / "tests" / "integration" / "programs" / "score_clips.py"
    empty = {"SPEECHZOO_CACHE": str(tmp_path / "cache")}
    ours = json.loads(base.python(script, name, *clips, cwd=tmp_path, env=empty).stdout)
    original = original_of(name)
    expected = np.reshape([original.score_file(path) for path in clips], (len(clips), -1))
    for way in ("alone", "batch"):
        np.testing.assert_allclose(ours[way], expected, atol=1e-4, rtol=0, err_msg=way)


def test_eight_first_commands_detect_what_the_original_does(base, tmp_path, monkeypatch):
    """Its weights really come from the package index, which one of the eight asks."""
    import silero_vad
    import torch

    speech = read_audio(builtin_speech())
    clip = resample(speech.samples, speech.sample_rate, 16000)
    soundfile.write(tmp_path / "call.wav", clip, 16000, "FLOAT")
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    for variable in ("SPEECHZOO_CHECKPOINTS", "PYTHONPATH"):
        monkeypatch.delenv(variable, raising=False)
    command = [base.folder / "bin/speechzoo", "detect", "call.wav"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, cwd=tmp_path, **pipes) for _ in range(8)]
    outputs, messages = zip(
        *(process.communicate(timeout=600) for process in processes), strict=True
    )
    assert [process.returncode for process in processes] == [0] * 8, messages
    assert sum("in the wheel of silero-vad" in message for message in messages) == 1

    [output] = set(outputs)
    ours = [
        float(row[key]) for row in csv.DictReader(output.splitlines()) for key in ("start", "end")
    ]
    found = silero_vad.get_speech_timestamps(torch.from_numpy(clip), silero_vad.load_silero_vad())
    theirs = [segment[key] / 16000 for segment in found for key in ("start", "end")]
    assert theirs
    assert ours == pytest.approx(theirs, abs=1e-3)


def without_torch(base, tmp_path, test_data, lang, package, **variables):
    """The CoNLL-U of a treebank's text, from the base install and an empty cache."""
    options = [test_data / "text" / f"{lang}.txt", "--lang", lang, "--package", package]
    variables["SPEECHZOO_CACHE"] = str(tmp_path / "cache")
    return base.command("speechzoo", "annotate", *options, cwd=tmp_path, env=variables).stdout


def exported_conllu(export, test_data, lang, package):
    bundle = export("model=stanza", f"model.lang={lang}", f"model.package={package}")
    text = (test_data / "text" / f"{lang}.txt").read_text("utf-8")
    return speechzoo.load(bundle, threads=1).annotate(text).to_conllu().splitlines()


@pytest.mark.parametrize(("lang", "package"), [each[:2] for each in treebanks.PACKAGES])
def test_ready_stanza_annotates_as_its_export_does(
    base, export, checkpoints, test_data, tmp_path, lang, package
):
    ours = without_torch(base, tmp_path, test_data, lang, package)
    assert ours.splitlines() == exported_conllu(export, test_data, lang, package)


def test_ready_stanza_comes_through_the_hub(base, export, checkpoints, test_data, tmp_path):
    with contextlib.closing(Hub()) as hub:
        variables = {
            "STANZA_RESOURCES_URL": host(hub, checkpoints / "stanza", "fr"),
            "SPEECHZOO_CHECKPOINTS": "",
            "HF_ENDPOINT": hub.url,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_DISABLE_XET": "1",
            "no_proxy": "127.0.0.1",
        }
        ours = without_torch(base, tmp_path, test_data, "fr", "default", **variables)
    assert len(downloads(hub)) == 5
    assert ours.splitlines() == exported_conllu(export, test_data, "fr", "default")


def test_ready_stanza_refuses_the_expander_that_stanza_misreads(speechzoo_command, checkpoints):
    result = speechzoo_command("download", "stanza", "--package", "old_mwt", check=False)
    assert (result.returncode, "force_exact_pieces" in result.stderr) == (1, True)


def test_the_base_install_lists_and_checks(speechzoo_command, zoo):
    listed = json.loads(speechzoo_command("list", "--json").stdout)
    assert [model["name"] for model in listed["ready"]] == ready_names()
    assert "stanza" in [recipe["name"] for recipe in listed["recipes"]]
    speechzoo_command("check", zoo("silero_vad"))


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (["speechzoo-export"], "export"),
        (["speechzoo", "savedmodel", "{}", "-o", "x"], "tensorflow"),
    ],
)
def test_a_missing_extra_is_one_line_that_fits_this_install(base, zoo, tmp_path, command, extra):
    arguments = [part.format(zoo("silero_vad")) for part in command]
    result = base.command(*arguments, check=False, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert f'pip install "speechzoo[{extra}] @ git+{ROOT.as_uri()}@' in line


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
