import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import speechzoo
from speechzoo.bundle.folder import Bundle
from speechzoo.files import hash_file
from speechzoo_pipeline import staging
from tests.pipeline.builders import CONFIG_DIR

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def snapshot(folder):
    return {str(p.relative_to(folder)): hash_file(p) for p in folder.rglob("*") if p.is_file()}


def test_bundle_lists_and_hashes_every_file(toy_bundle):
    manifest = Bundle.open(toy_bundle).manifest
    hashes = snapshot(toy_bundle)
    del hashes["manifest.json"]
    assert {name: file.sha256 for name, file in manifest.files.items()} == hashes
    assert set(hashes) == {"model.onnx", "LICENSE", "README.md", "probes.npz", "report.json"}
    assert manifest.recipe.network["width"] == 1024
    assert "Copyright (c) the speechzoo tests" in (toy_bundle / "LICENSE").read_text()


def test_report_states_evidence_and_deviations(toy_bundle):
    report = Bundle.open(toy_bundle).report()
    assert (report.passed, report.evidence) == (True, "original")
    assert [row.probe for row in report.deviations] == ["2x10", "1x1", "3x37"]
    assert report.files["model.onnx"] == hash_file(toy_bundle / "model.onnx")
    assert report.versions["onnx"] == onnx.__version__


def test_graph_is_portable_and_states_its_contract(toy_bundle):
    model = onnx.load(toy_bundle / "model.onnx")
    assert model.ir_version == 8
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    axes = model.graph.input[0].type.tensor_type.shape.dim
    assert [axis.dim_param or axis.dim_value for axis in axes] == ["batch", "frames", 8]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert metadata["license"] == "mit"
    assert metadata["output.scores"] == "scores float32 [batch, 2]: Two scores"


def test_no_file_holds_a_local_path(toy_bundle, toy_checkpoint):
    for path in toy_bundle.iterdir():
        for local in (ROOT, toy_checkpoint.parent, toy_bundle.parent, sys.prefix):
            assert str(local).encode() not in path.read_bytes(), path.name


def test_second_export_is_identical_under_awkward_paths(
    run, toy_bundle, toy_checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "mes modèles, (v=2) ${x}"
    folder.mkdir()
    shutil.copy(toy_checkpoint, folder)
    result = run("export", f"checkpoint=~/{folder.name}/toy.pt", f"output_dir=~/{folder.name}")
    assert (result.status, result.out) == (0, f"{folder / 'toy'}\n")
    assert snapshot(folder / "toy") == snapshot(toy_bundle)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("perturbed", "the fault lies in the conversion or the network"),
        ("swapped", "failed verification against the original implementation: scores on"),
        ("cropped", "the fault lies in the ONNX file or its export"),
        ("fixed", "failed to export|became fixed"),
        ("undefined", "NaN or infinity in the result"),
        ("raise", "failed to export: NotImplementedError: no such operator"),
        ("exit", "failed to export: SystemExit"),
    ],
)
def test_a_fault_fails_and_leaves_the_earlier_bundle(run, bundle, tmp_path, fault, message):
    before = snapshot(tmp_path)
    result = run("export", f"model.network.fault={fault}")
    assert result.status == 1
    assert any(part in result.err for part in message.split("|")), result.err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("SIGSEGV", -signal.SIGSEGV, "Segmentation fault"), ("SIGTERM", 130, "Interrupted")],
)
def test_a_killed_export_says_so_and_writes_nothing(
    toy_checkpoint, tmp_path, monkeypatch, name, status, message
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    overrides = ["model=toy", f"checkpoint={toy_checkpoint}", f"model.network.fault={name}"]
    result = subprocess.run(
        [sys.executable, ROOT / "scripts/export.py", "--config-dir", CONFIG_DIR, *overrides],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == status
    assert message in result.stderr
    assert not (tmp_path / "onnx_exports").exists()


def test_without_the_original_the_evidence_is_network(run, tmp_path):
    result = run("export", "+model.reference.module=not_installed")
    assert result.status == 0
    assert "warning:" in result.err
    assert 'pip install ".[reference]"' in result.err
    assert Bundle.open(tmp_path / "toy").report().evidence == "network"


def test_fp16_halves_the_weights_and_keeps_float32_ports(run, toy_bundle, tmp_path):
    assert run("export", "precision=fp16").status == 0
    half, full = (folder / "model.onnx" for folder in (tmp_path / "toy", toy_bundle))
    assert half.stat().st_size < 0.55 * full.stat().st_size
    report = Bundle.open(tmp_path / "toy").report()
    assert 1e-5 < report.summary[0].value < report.summary[0].limit == 1e-2
    scores = speechzoo.load(tmp_path / "toy").run(features=np.ones((1, 3, 8)))["scores"]
    assert scores.dtype == np.float32


def test_a_stated_value_that_the_checkpoint_contradicts_names_both(run):
    result = run("export", "model.network.width=32")
    assert result.status == 1
    assert "model.network.width=32, but toy.pt has 1024" in result.err


def test_a_folder_that_is_not_a_bundle_is_never_replaced(run, tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/thesis.tex").write_text("precious")
    result = run("export")
    assert (result.status, (tmp_path / "toy/thesis.tex").read_text()) == (2, "precious")


def test_replacing_a_bundle_keeps_the_users_own_files(toy_bundle, bundle):
    (bundle / "notes.txt").write_text("mine")
    (bundle / "model.onnx").write_bytes(b"old")
    staging.install(toy_bundle, bundle)
    assert snapshot(bundle) == snapshot(toy_bundle) | {"notes.txt": hash_file(bundle / "notes.txt")}


def test_an_interrupt_between_the_two_renames_restores_the_bundle(toy_bundle, bundle, monkeypatch):
    before, rename = snapshot(bundle.parent), Path.rename

    def interrupted(path, target):
        if path.name == "new":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        staging.install(toy_bundle, bundle)
    assert snapshot(bundle.parent) == before


def test_only_our_own_manifest_marks_a_folder_as_replaceable(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "A web app"}')
    with pytest.raises(speechzoo.UsageError, match="is not a bundle"):
        staging.check_target(tmp_path)
    (tmp_path / "manifest.json").write_text('{"format_ver')
    (tmp_path / "model.onnx").touch()
    staging.check_target(tmp_path)
