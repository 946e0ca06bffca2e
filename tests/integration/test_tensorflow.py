"""Runs the tests under `inside_tensorflow/` in an environment that has TensorFlow and no torch."""

import re
from pathlib import Path

import pytest

from tests.integration.bundles import RECIPES
from tests.integration.environments import PROJECT, ROOT, python_environment

pytestmark = pytest.mark.integration
CHECKS = sorted(Path(__file__).with_name("inside_tensorflow").glob("check_*.py"))


@pytest.fixture(scope="module")
def tensorflow():
    """The `tensorflow` extra, with the smaller build that has no GPU kernels."""
    extra = PROJECT["optional-dependencies"]["tensorflow"]
    on_cpu = [re.sub(r"^tensorflow\b", "tensorflow-cpu", requirement) for requirement in extra]
    return python_environment(*on_cpu, "hypothesis", "pytest", "pytest-xdist", source=True)


@pytest.mark.parametrize("path", CHECKS, ids=lambda path: path.stem)
def test_inside_tensorflow(tensorflow, zoo, tmp_path, path):
    [bundles] = {zoo(name).parent for name in RECIPES}
    options = [
        "--fail-on-skip",
        "--tb=short",
        "-q",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path,
    ]
    variables = {"SPEECHZOO_TEST_BUNDLES": str(bundles)}
    result = tensorflow.python("-m", "pytest", path, *options, env=variables, cwd=ROOT)
    assert re.search(r"\d+ passed", result.stdout)


def test_without_tensorflow_the_command_says_how_to_install_it(zoo, tmp_path):
    base = python_environment("onnxruntime==1.17.3", "numpy<2", source=True)
    command = ["-m", "speechzoo", "savedmodel", zoo("silero_vad"), "-o", tmp_path / "out"]
    result = base.python(*command, check=False)
    assert result.returncode == 1
    assert re.fullmatch(
        r'error: tensorflow is not .*pip install "\.\[tensorflow\]"\n', result.stderr
    )
