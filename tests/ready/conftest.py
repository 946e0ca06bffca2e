"""A toy ready model, whose released weights a server on loopback hands out."""

import shutil
from types import SimpleNamespace

import pytest
import yaml

from speechzoo.bundle import blueprint as blueprint_module
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.files import hash_file
from speechzoo_pipeline import evidence
from speechzoo_pipeline.blueprints import build
from speechzoo_pipeline.recipes import compose_jobs
from tests.pipeline.builders import CONFIG_DIR, save_checkpoint
from tests.ready.server import FileServer


@pytest.fixture(scope="session")
def _server():
    with FileServer() as server:
        yield server


@pytest.fixture(scope="session")
def toy(tmp_path_factory, _server):
    """The toy's `weights`, its blueprints in `shipped`, and `job(*overrides)` for its recipe."""
    root = tmp_path_factory.mktemp("ready")
    weights = save_checkpoint(root / "toy.pt")
    recipe = yaml.safe_load((CONFIG_DIR / "model/toy.yaml").read_text())
    file = {"url": f"{_server.url}/toy.pt", "sha256": hash_file(weights)}
    recipe["source"] |= {"released": True, "files": {"toy.pt": file}}
    recipe["license"] = {"id": "cc-by-nc-sa-4.0"}
    recipe["blueprint"] = {"_target_": "tests.pipeline.builders.architecture", "width": 1024}
    (root / "model").mkdir()
    (root / "model/toy.yaml").write_text(yaml.safe_dump(recipe))

    def job(*overrides):
        return compose_jobs(["model=toy", *overrides], config_dir=root)[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evidence, "_recording_path", lambda job: root / "recorded.json")
        build(job(), "toy", root / "unrecorded/toy")
        evidence.record(job(f"checkpoint={weights}"))
        build(job(), "toy", root / "shipped/toy")
    return SimpleNamespace(
        weights=weights,
        job=job,
        shipped=root / "shipped",
        unrecorded=root / "unrecorded",
        recording=root / "recorded.json",
    )


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, with no other place in which to find an original or a bundle."""
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPEECHZOO_CHECKPOINTS", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def server(_server, toy, cache):
    _server.reset({"/toy.pt": toy.weights.read_bytes()})
    return _server


@pytest.fixture
def blueprint(toy, server, tmp_path, monkeypatch):
    """The toy as the only ready model. A test may change this copy."""
    shipped = shutil.copytree(toy.shipped, tmp_path / "shipped")
    monkeypatch.setattr(blueprint_module, "SHIPPED", shipped)
    monkeypatch.setattr(evidence, "_recording_path", lambda job: toy.recording)
    return Blueprint.named("toy")
