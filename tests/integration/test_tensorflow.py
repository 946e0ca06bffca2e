"""Runs the tests under `inside_tensorflow/` in an environment that has TensorFlow and no torch."""

import os
import re
from pathlib import Path

import pytest

import speechzoo
from tests.audio.builders import encoded, speech
from tests.integration.bundles import RECIPES
from tests.integration.environments import PROJECT, ROOT, RUNTIME, python_environment
from tests.pages import program

pytestmark = pytest.mark.integration
INSIDE = Path(__file__).with_name("inside_tensorflow")


@pytest.fixture(scope="module")
def tensorflow():
    """The `tensorflow` extra, with the smaller build that has no GPU kernels, and LiteRT."""
    extra = PROJECT["optional-dependencies"]["tensorflow"]
    on_cpu = [re.sub(r"^tensorflow\b", "tensorflow-cpu", requirement) for requirement in extra]
    tools = ["ai-edge-litert", "hypothesis", "pytest", "pytest-xdist"]
    return python_environment(*on_cpu, *tools, source=True)


@pytest.fixture
def check(tensorflow, zoo, tmp_path):
    [bundles] = {zoo(name).parent for name in RECIPES}

    def run(path, **variables):
        options = ["--tb=short", "-q", "-p", "no:cacheprovider"]
        variables["SPEECHZOO_TEST_BUNDLES"] = str(bundles)
        command = ["-m", "pytest", path, *options, "--basetemp", tmp_path]
        assert re.search(r"\d+ passed", tensorflow.python(*command, env=variables, cwd=ROOT).stdout)

    return run


@pytest.mark.parametrize("path", sorted(INSIDE.glob("check_*.py")), ids=lambda path: path.stem)
def test_inside_tensorflow(check, path):
    check(path)


def test_the_metric_on_the_oldest_keras(check):
    """The oldest that the extra allows, put on the path before the current one."""
    [packages] = python_environment("--no-deps", "keras==3.10.0").folder.glob("lib/*/site-packages")
    path = os.pathsep.join(map(str, [packages, *RUNTIME]))
    check(INSIDE / "check_metric.py", PYTHONPATH=path)


def test_the_manual_runs_on_ready_models(tensorflow, zoo, checkpoints, tmp_path):
    run_page(ROOT / "docs" / "tensorflow.md", tensorflow, zoo, tmp_path)


def run_page(page, tensorflow, zoo, tmp_path):
    speechzoo.load("silero_vad")  # into the run's cache, from the package that only we have
    (tmp_path / "onnx_exports").mkdir()
    (tmp_path / "onnx_exports" / "stanza").symlink_to(zoo("stanza"))
    (tmp_path / "speech.wav").write_bytes(encoded(speech(), 16000))
    (command := tmp_path / "speechzoo").write_text('#!/bin/sh\nexec python -m speechzoo "$@"\n')
    command.chmod(0o755)
    path = os.pathsep.join(map(str, [tmp_path, tensorflow.folder / "bin", os.environ["PATH"]]))

    checks = "assert np.isfinite(gradient).all() and np.any(gradient) and probability < 0.1"
    (tmp_path / "page.py").write_text(f"{program(page)}\n{checks}\n", "utf-8")
    tensorflow.python("page.py", cwd=tmp_path, env={"PATH": path})


@pytest.mark.parametrize("name", ["savedmodel", "tflite"])
def test_without_tensorflow_the_command_says_how_to_install_it(zoo, tmp_path, name):
    base = python_environment("onnxruntime==1.17.3", "numpy<2", source=True)
    command = ["-m", "speechzoo", name, zoo("silero_vad"), "-o", tmp_path / "out"]
    result = base.python(*command, check=False)
    assert result.returncode == 1
    assert re.fullmatch(
        r'error: tensorflow is not .*pip install "\.\[tensorflow\]"\n', result.stderr
    )
