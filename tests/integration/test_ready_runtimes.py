"""The oldest onnxruntime can fill a blueprint, and what it fills runs there and in a browser."""

import json
from pathlib import Path

import onnx
import pytest

import speechzoo
from speechzoo.bundle.blueprint import ready_names
from speechzoo.bundle.parity import replay
from tests.integration.environments import python_environment
from tests.integration.test_runtimes import OLDEST, failures
from tests.integration.web_runtime import load_on_web

pytestmark = pytest.mark.integration

# Opening a session finds a kernel for every node, and needs no weights.
OPEN_FOLDINGS = """
import onnxruntime
from speechzoo.bundle.blueprint import Blueprint, ready_names
options = onnxruntime.SessionOptions()  # as in `fold`
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
for blueprint in map(Blueprint.named, ready_names()):
    for graph in blueprint.plan.graphs:
        onnxruntime.InferenceSession(blueprint.folding(graph), options, ["CPUExecutionProvider"])
    print(blueprint.name)
"""


@pytest.fixture(scope="module")
def oldest():
    return python_environment(f"onnxruntime=={OLDEST}", "numpy<2", source=True)


def test_the_oldest_onnxruntime_has_every_operator_that_filling_needs(oldest):
    assert oldest.python("-c", OPEN_FOLDINGS).stdout.split() == ready_names()


def test_the_oldest_onnxruntime_fills_graphs_with_open_sizes(oldest, checkpoints, tmp_path):
    command = ["-m", "speechzoo", "download", "stanza", "--package", "default_accurate"]
    folder = oldest.python(*command, env={"SPEECHZOO_CACHE": str(tmp_path)}).stdout.strip()
    assert not failures(replay(speechzoo.load(folder, threads=1)))


@pytest.mark.parametrize("name", ["nisqa", "nisqa_tts", "silero_vad", "dnsmos_original"])
def test_what_the_oldest_onnxruntime_fills_runs_everywhere(oldest, name, tmp_path, request):
    if name.startswith("nisqa"):
        request.getfixturevalue("checkpoints")
    own_cache = {"SPEECHZOO_CACHE": str(tmp_path)}
    folder = Path(oldest.python("-m", "speechzoo", "download", name, env=own_cache).stdout.strip())
    report = json.loads((folder / "report.json").read_text())
    assert (report["evidence"], report["versions"]["onnxruntime"]) == ("recorded", OLDEST)

    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert not failures(replay(speechzoo.load(folder, threads=1)))
    with load_on_web(folder) as (on_web, _):
        assert not failures(replay(on_web))
