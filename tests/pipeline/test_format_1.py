"""A bundle of format 1, spelled out without our writer, which every later release must open.

Do not edit its contents. A new format gets a file of its own.
"""

import hashlib
import json

import numpy as np
import pytest
from onnx import TensorProto, helper

import speechzoo
from speechzoo.bundle.manifest import Manifest

RESULT = {
    "probe": "three",
    "quantity": "y",
    "metric": "max_abs",
    "limit": 1e-6,
    "value": 0.0,
    "fault": None,
    "passed": True,
}
REPORT = {
    "passed": True,
    "evidence": "original",
    "absence": None,
    "diagnosis": None,
    "released": False,
    "notes": {},
    "tolerances": {"y": {"metric": "max_abs", "limit": 1e-6}},
    "summary": [RESULT],
    "deviations": [RESULT],
    "versions": {"python": "3.11.7", "speechzoo": "0.1.0"},
    "reference_versions": {"python": "3.11.7"},
}
MANIFEST = {
    "format_version": 1,
    "speechzoo_version": "0.1.0",
    "name": "negate",
    "task": "generic",
    "precision": "fp32",
    "source": {"title": "Negation", "released": False, "files": {}},
    "license": {"id": "mit", "name": "MIT License", "commercial": True, "note": ""},
    "settings": {"sample_rate": 16000},
    "notes": {},
    "recipe": {"name": "negate"},
    "graphs": {
        "model": {
            "file": "model.onnx",
            "inputs": [{"name": "x", "dtype": "float32", "axes": ["samples"], "doc": ""}],
            "outputs": [{"name": "y", "dtype": "float32", "axes": ["samples"], "doc": ""}],
            "metadata": {},
        }
    },
}
PROBES = b"""[{"name": "three", "call": "run",
    "inputs": {"x": {"$array": "given"}}, "expected": {"y": {"$array": "negated"}}}]"""


def listing(folder):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    return {
        name: {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
        for name, data in contents.items()
    }


def parsed(files):
    return Manifest.parse(json.dumps(MANIFEST | {"files": files}), "manifest.json")


@pytest.fixture
def old(tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["samples"]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negate", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    given = np.float32([1, -2, 3])
    index = np.frombuffer(PROBES, np.uint8)
    np.savez_compressed(tmp_path / "probes.npz", index=index, given=given, negated=-given)
    (tmp_path / "LICENSE").write_text("MIT License\n")

    files = listing(tmp_path)
    hashes = {name: file["sha256"] for name, file in files.items()}
    report = REPORT | {"fingerprint": parsed(files).fingerprint, "files": hashes}
    (tmp_path / "report.json").write_text(json.dumps(report))
    (tmp_path / "README.md").write_text("# negate\n")
    (tmp_path / "manifest.json").write_text(json.dumps(MANIFEST | {"files": listing(tmp_path)}))
    return tmp_path


def test_it_loads_and_runs(old):
    assert speechzoo.load(old).run(x=[0.5, -4.0])["y"].tolist() == [-0.5, 4.0]


def test_its_evidence_is_shown_and_replayed(old, cli):
    assert "Evidence: original. Passed on 1 probe" in cli("info", old).stdout
    assert json.loads(cli("check", old, "--json").stdout)["deviations"] == [RESULT]


def test_the_fingerprint_that_reports_and_resumable_results_hold_is_unchanged():
    names = ("model.onnx", "LICENSE", "probes.npz", "report.json", "README.md")
    files = {name: {"sha256": str(digit) * 64, "size": 1} for digit, name in enumerate(names)}
    recorded = "43eee75054ff57a9c55d204f80d018949a76856ed6010a45a4d5b463d51d3fac"
    assert parsed(files).fingerprint == recorded
