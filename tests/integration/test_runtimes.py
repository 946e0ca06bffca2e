"""Every kind of graph gives the original's answers on the oldest, current and web runtimes."""

import json
import re

import pytest

import speechzoo
from speechzoo.bundle.parity import replay
from tests.integration.bundles import RECIPES
from tests.integration.environments import PROJECT, ROOT, python_environment
from tests.integration.web_runtime import example_packages, load_on_web

pytestmark = pytest.mark.integration
OLDEST = "1.17.3"


@pytest.fixture(scope="module")
def oldest():
    return python_environment(f"onnxruntime=={OLDEST}", "numpy<2", source=True)


def failures(deviations):
    return [str(deviation) for deviation in deviations if not deviation.passed]


@pytest.mark.parametrize("name", RECIPES)
def test_the_oldest_onnxruntime(zoo, oldest, name):
    result = oldest.python("-m", "speechzoo", "check", zoo(name), "--json", "--threads", 1)
    report = json.loads(result.stdout)
    assert (report["onnxruntime"], report["evidence"]) == (OLDEST, "original")
    assert report["passed"]


@pytest.mark.parametrize("name", RECIPES)
def test_the_current_onnxruntime(zoo, name):
    assert not failures(replay(speechzoo.load(zoo(name), threads=1)))


@pytest.mark.parametrize("name", RECIPES)
def test_onnxruntime_web(zoo, name):
    with load_on_web(zoo(name)) as (model, opened):
        assert not failures(replay(model))
    assert opened == set(model.bundle.manifest.graphs), "the probes leave a graph unchecked"


def test_the_oldest_onnxruntime_refuses_a_provider_that_it_lacks(zoo, oldest):
    arguments = ["check", zoo("silero_vad"), "--provider", "CUDAExecutionProvider"]
    result = oldest.python("-m", "speechzoo", *arguments, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"error: .*CUDAExecutionProvider.*onnxruntime-gpu.*\n", result.stderr)


def test_the_versions_that_are_claimed_are_those_that_are_tested():
    package = example_packages("web") / "node_modules" / "onnxruntime-web" / "package.json"
    page = (ROOT / "docs" / "runtimes.md").read_text(encoding="utf-8")
    assert f"onnxruntime>={OLDEST}" in PROJECT["dependencies"]
    assert f"onnxruntime {OLDEST}" in page
    assert f"onnxruntime-web {json.loads(package.read_text())['version']}" in page
