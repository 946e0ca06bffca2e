import json

import onnx
import pytest
from onnx import helper, numpy_helper

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import FileInfo
from speechzoo_pipeline import evidence
from tests.pipeline.builders import TRACED, save_checkpoint

pytestmark = pytest.mark.slow
ABSENT = "+model.reference.module=not_installed"


def perturb(graph):
    weight = max(graph.initializer, key=lambda tensor: len(tensor.raw_data))
    values = numpy_helper.to_array(weight).copy()
    values.flat[0] += 0.05
    weight.CopyFrom(numpy_helper.from_array(values, weight.name))


def swap(graph):
    graph.node[-1].output[0] = "unswapped"
    graph.initializer.append(helper.make_tensor("order", onnx.TensorProto.INT64, [2], [1, 0]))
    graph.node.append(helper.make_node("Gather", ["unswapped", "order"], ["scores"], axis=1))


def fix_length(graph):
    graph.input[0].type.tensor_type.shape.dim[1].dim_value = TRACED


def rewrite(bundle, change):
    """Change the graph and its hash, so that only running it can show the fault."""
    model = onnx.load(bundle / "model.onnx")
    change(model.graph)
    onnx.save(model, bundle / "model.onnx")
    manifest = Bundle.open(bundle).manifest
    manifest.files["model.onnx"] = FileInfo.of(bundle / "model.onnx")
    (bundle / "manifest.json").write_text(manifest.to_json())


def test_a_sound_bundle_passes(run, bundle):
    result = run("verify")
    assert result.status == 0
    assert "against the original implementation, on 3 probes" in result.err
    Bundle.open(bundle).check()


@pytest.mark.parametrize("change", [perturb, swap, fix_length])
def test_a_changed_graph_fails_and_its_report_says_so(run, bundle, change):
    rewrite(bundle, change)
    result = run("verify")
    assert result.status == 1
    assert "the fault lies in the ONNX file" in result.err
    assert Bundle.open(bundle).report().passed is False


def test_another_checkpoint_is_refused_and_changes_nothing(run, bundle, tmp_path):
    result = run("verify", f"checkpoint={save_checkpoint(tmp_path / 'other.pt', seed=1)}")
    assert result.status == 1
    assert "exported from other files" in result.err
    assert Bundle.open(bundle).report().passed is True


def test_a_missing_bundle_points_to_export(run):
    result = run("verify")
    assert result.status == 1
    assert "speechzoo-export model=toy" in result.err


def test_a_weaker_check_keeps_the_stronger_report(run, bundle):
    assert run("verify", ABSENT).status == 0
    assert Bundle.open(bundle).report().evidence == "original"


def test_recorded_outputs_judge_only_their_own_checkpoint(run, tmp_path, monkeypatch):
    recording = tmp_path / "toy.json"
    monkeypatch.setattr(evidence, "_recording_path", lambda job: recording)
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path / "weights"))
    (tmp_path / "weights/toy").mkdir(parents=True)
    save_checkpoint(tmp_path / "weights/toy/toy.pt")
    released = [
        "checkpoint=null",
        "+model.source.released=true",
        "+model.source.files={toy.pt:{url:unused}}",
    ]
    assert run("record", *released).status == 0

    assert run("export", ABSENT, *released).status == 0
    assert Bundle.open(tmp_path / "toy").report().evidence == "recorded"

    data = json.loads(recording.read_text())
    data["outputs"]["1x1"]["scores"][0][0] += 1e-3
    recording.write_text(json.dumps(data))
    assert run("verify", ABSENT, *released).status == 1

    save_checkpoint(tmp_path / "weights/toy/toy.pt", seed=1)
    assert run("export", ABSENT, *released).status == 0
    assert Bundle.open(tmp_path / "toy").report().evidence == "network"
