import gc
import json
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import speechzoo
from speechzoo import BundleError, InputError, ProviderError
from speechzoo.bundle.parity import replay

pytestmark = pytest.mark.slow
FEATURES = np.random.default_rng(1).standard_normal((2, 5, 8))


def edit_manifest(bundle, change):
    data = json.loads((bundle / "manifest.json").read_text())
    change(data)
    (bundle / "manifest.json").write_text(json.dumps(data))


def test_a_name_finds_the_bundle_past_a_plain_folder_of_that_name(bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "onnx_exports").mkdir()
    bundle.rename(tmp_path / "onnx_exports/toy")
    (tmp_path / "toy").mkdir()
    assert speechzoo.load("toy").run(features=FEATURES)["scores"].shape == (2, 2)
    for missing in ("other", "onnx_exports/other"):
        with pytest.raises(BundleError, match=r"known by name: toy.*speechzoo-export model=other"):
            speechzoo.load(missing)


def test_stored_answers_replay(toy_bundle):
    deviations = replay(speechzoo.load(toy_bundle))
    assert [deviation.passed for deviation in deviations] == [True] * 3


def test_threads_share_one_model(toy_bundle):
    model = speechzoo.load(toy_bundle, threads=1)
    inputs = [FEATURES * scale for scale in range(16)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: model.run(features=x)["scores"], inputs))
    np.testing.assert_array_equal(together, [model.run(features=x)["scores"] for x in inputs])


def test_dropping_the_model_frees_its_session(toy_bundle):
    model = speechzoo.load(toy_bundle)
    session = weakref.ref(model.graph().session)
    del model
    gc.collect()
    assert session() is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "model.onnx is missing"),
        (b"garbage", "does not have the SHA-256"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_damaged_graph(bundle, content, message):
    (bundle / "model.onnx").unlink()
    if content:
        (bundle / "model.onnx").write_bytes(content)
    with pytest.raises(BundleError, match=message):
        speechzoo.load(bundle)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=2), "Upgrade speechzoo"),
        (lambda m: m.update(task="os.system"), "Unknown task"),
        (lambda m: m.update(task=["generic"]), "Expected `str`, got `array` at `task`"),
        (lambda m: m["license"].update(commercial="no"), "at `license.commercial`"),
        (lambda m: m["recipe"].update(card={"tags": [1]}), r"at `recipe.card.tags\[0\]`"),
        (lambda m: m.pop("files"), "missing required field `files`"),
        (lambda m: m["graphs"]["model"].update(file="../model.onnx"), "not among its files"),
    ],
)
def test_a_damaged_manifest(bundle, change, message):
    edit_manifest(bundle, change)
    with pytest.raises(BundleError, match=message):
        speechzoo.load(bundle)


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a\\..\\x", "C:x", "", "a//b", "x\n"])
def test_a_manifest_names_only_files_in_its_folder(bundle, name):
    edit_manifest(bundle, lambda m: m["files"].update({name: m["files"]["LICENSE"]}))
    with pytest.raises(BundleError, match="not a file name inside"):
        speechzoo.load(bundle)


def test_keys_that_a_later_release_adds_are_ignored(bundle):
    edit_manifest(bundle, lambda m: m.update(added_later=1))
    assert speechzoo.load(bundle).bundle.manifest.name == "toy"


def test_what_yaml_did_not_read_as_text_still_opens(bundle):
    edit_manifest(bundle, lambda m: m["source"].update(revision=1.5, authors=["A", "B"]))
    source = speechzoo.load(bundle).bundle.manifest.source
    assert (source.revision, source.authors) == ("1.5", "['A', 'B']")


def test_a_task_class_refuses_another_tasks_bundle(toy_bundle):
    with pytest.raises(BundleError, match="a generic bundle, and this needs a nisqa one"):
        speechzoo.Nisqa.load(toy_bundle)


def test_a_model_pickles_until_its_bundle_changes(bundle):
    model = speechzoo.load(bundle, threads=1)
    pickled = pickle.dumps(model)
    copy = pickle.loads(pickled)
    assert (copy.run(features=FEATURES)["scores"] == model.run(features=FEATURES)["scores"]).all()
    assert copy.graph().session.get_session_options().intra_op_num_threads == 1
    edit_manifest(bundle, lambda m: m["settings"].update(changed=True))
    with pytest.raises(BundleError, match="has changed since it was first opened"):
        pickle.loads(pickled)


def test_wrong_arguments_to_load(toy_bundle):
    with pytest.raises(BundleError, match=r"is a file\. Give the bundle's folder"):
        speechzoo.load(toy_bundle / "model.onnx")
    with pytest.raises(BundleError, match="applies only to a Hub"):
        speechzoo.load(toy_bundle, revision="v1")
    with pytest.raises(InputError, match="threads"):
        speechzoo.load(toy_bundle, threads=0)
    with pytest.raises(ProviderError, match=r"no AbacusExecutionProvider.*Choose.* cpu"):
        speechzoo.load(toy_bundle, providers=["AbacusExecutionProvider", "CPUExecutionProvider"])


@pytest.mark.parametrize("providers", ["CPUExecutionProvider", ("CPUExecutionProvider", {})])
def test_one_provider_needs_no_list(toy_bundle, providers):
    session = speechzoo.load(toy_bundle, providers=providers).graph().session
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": FEATURES}, r"takes features float32 \[batch, frames, 8\], but was given x"),
        ({"features": FEATURES[0]}, r"got shape \[5, 8\]"),
        ({"features": FEATURES[..., :7]}, r"features .*\[2, 5, 7\]"),
        ({"features": FEATURES.astype(complex)}, "got complex128"),
    ],
)
def test_wrong_arrays(toy_bundle, arrays, message):
    with pytest.raises(InputError, match=message):
        speechzoo.load(toy_bundle).run(**arrays)
