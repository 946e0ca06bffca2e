"""What a command may know of a model before any download, and how it finds that model again."""

import json
import pickle
import shutil

import pytest

import speechzoo
from speechzoo.bundle.blueprint import PLAN
from speechzoo.tasks import Task
from speechzoo.tasks.resolver import ModelLoader, resolve

pytestmark = pytest.mark.slow


def test_a_ready_model_is_described_with_nothing_fetched(blueprint, server, cache):
    loader = pickle.loads(pickle.dumps(ModelLoader(Task, resolve("toy"))))
    name, settings = loader.name, loader.settings(dict)
    assert not loader.location.is_on_disk
    assert not server.requests and not cache.exists()

    manifest = loader.load().bundle.manifest
    assert (name, settings) == (manifest.name, manifest.settings)
    assert loader.location.is_on_disk


def test_its_identity_follows_the_weights_and_not_the_graphs(blueprint):
    def identity_with(plan):
        (blueprint.folder / PLAN).write_text(json.dumps(plan))
        return resolve("toy").outline.identity

    plan = json.loads((blueprint.folder / PLAN).read_text())
    first = identity_with(plan)
    plan["files"]["model.body.onnx.gz"]["sha256"] = "0" * 64
    assert identity_with(plan) == first
    plan["recipe"]["source"]["files"]["toy.pt"]["sha256"] = "0" * 64
    assert identity_with(plan) != first


def test_a_source_finds_the_same_model_from_anywhere(blueprint, tmp_path, monkeypatch):
    ready = resolve("toy")
    shutil.copytree(resolve("toy").bundle().folder, "onnx_exports/toy")
    local = resolve("toy")
    assert local != ready
    assert resolve(ready.source) == ready
    monkeypatch.chdir(tmp_path / "shipped")
    assert resolve(local.source) == local


@pytest.mark.parametrize("source", ["toy", "./mine", "someone/toy"])
def test_a_language_is_never_ignored(blueprint, source):
    shutil.copytree(resolve("toy").bundle().folder, "mine")
    with pytest.raises(speechzoo.UsageError) as caught:
        speechzoo.load(source, lang="fr")
    assert caught.value.option == "lang"
