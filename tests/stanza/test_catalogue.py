"""Finding a package's files: in a folder, or on a server of our own in place of the Hub."""

import functools
import json
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants, hf_hub_url

from speechzoo import CheckpointError, DownloadError, RecipeError
from speechzoo_conversion.stanza.reference import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.stanza.builders import edit, resources
from tests.stanza.hub import OFFICIAL
from tests.stanza.test_architectures import assert_same


def converted(*overrides):
    return convert(compose_jobs(["model=stanza", *overrides])[0])


@pytest.fixture
def hub(random_models, tmp_path, monkeypatch):
    root, requests = tmp_path / "hub", []
    models = shutil.copytree(
        random_models / "en", root / "stanfordnlp/stanza-en/resolve/v1.15.0/models"
    )
    catalogue = json.loads((random_models / "resources.json").read_text()) | {"url": OFFICIAL}
    packages = catalogue["en"]["packages"]
    packages["default"] |= {"depparse": "random", "optional": {"coref": "random"}}
    packages["default_accurate"] = packages["default"] | {"pos": "combined_electra-large"}
    (root / "catalogue.json").write_text(json.dumps(catalogue))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            if self.command == "GET":
                requests.append(self.path)

        def end_headers(self):
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"unchanging"')
            super().end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    # The Hub's client reads HF_ENDPOINT once, when it is imported.
    client = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub_cache"),
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
    }
    for name, value in client.items():
        monkeypatch.setattr(constants, name, value)
    assert hf_hub_url("a/b", "c").startswith(address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPEECHZOO_CHECKPOINTS", raising=False)
    option = f"model.catalogue='{address}/catalogue.json'"
    yield SimpleNamespace(option=option, requests=requests, models=models)
    server.shutdown()
    server.server_close()


def test_downloads_what_is_needed_once_into_a_folder_that_stanza_reads(hub):
    options = (hub.option, "model.lang=English", "model.processors=pos")
    result = converted(*options)
    assert [path.partition("v1.15.0/models/")[2] for path in hub.requests[1:]] == [
        "pos/random.pt",
        "pretrain/random.pt",
    ]
    assert result.released and all(file.pinned for file in result.origin.files.values())
    converted(*options)
    assert len(hub.requests) == 3
    original = Reference(result.conversion.original, lang="English", processors="pos")
    assert "pos" in original.pipeline.processors


def test_a_wrong_checksum_is_refused_and_the_catalogue_is_fetched_anew(hub):
    path = hub.models / "tokenize" / "random.pt"
    content = path.read_bytes()
    path.write_bytes(content + b"x")
    with pytest.raises(DownloadError, match=r"tokenize/random\.pt .* wrong checksum"):
        converted(hub.option)
    path.write_bytes(content)
    converted(hub.option)
    assert hub.requests.count("/catalogue.json") == 2


def test_a_catalogue_that_was_carried_over_by_hand_is_never_deleted(hub, tmp_path, monkeypatch):
    (hub.models / "mwt" / "random.pt").write_bytes(b"other")
    converted(hub.option, "model.processors=tokenize")
    kept = (tmp_path / "cache").rename(tmp_path / "kept")
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(kept))
    with pytest.raises(DownloadError, match="wrong checksum"):
        converted(hub.option)
    assert list(kept.glob("stanza/*/resources.json"))


def test_another_failure_keeps_the_catalogue_whatever_its_message_says(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "checksums"))
    (hub.models / "tokenize" / "random.pt").unlink()
    with pytest.raises(DownloadError, match="checksums"):
        converted(hub.option)
    assert list(tmp_path.glob("checksums/stanza/*/resources.json"))


def test_a_transformer_package_is_refused_before_any_download(hub):
    with pytest.raises(CheckpointError, match=r"electra-large.*Choose the `package` default\."):
        converted(hub.option, "model.package=default_accurate")
    assert hub.requests == ["/catalogue.json"]


def test_checksums_bind_the_local_folder_but_not_your_own_checkpoint(copy, tmp_path, monkeypatch):
    folder = copy.rename(tmp_path / "stanza")
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    assert converted().conversion.original == folder
    edit(folder, "mwt", lambda checkpoint: checkpoint["dict"].clear())
    with pytest.raises(CheckpointError, match=r"mwt/random\.pt has the wrong checksum"):
        converted()
    assert not converted(f"checkpoint={folder}").released


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.lang=englsh", "(did you mean english?). Choose `lang` from: en."),
        ("model.package=fast", "Choose `package` from: default."),
        ("model.processors=[tokenize,depparse]", "names depparse"),
        ("model.processors=mwt", "Add tokenize"),
    ],
)
def test_unknown_names_list_the_choices(random_models, override, message):
    with pytest.raises(RecipeError, match=re.escape(message)):
        converted(f"checkpoint={random_models}", override)


def test_a_models_name_serves_as_a_package(random_models):
    settings = converted(f"checkpoint={random_models}", "model.package=random").conversion.settings
    assert list(settings.processors) == ["tokenize", "mwt", "pos", "lemma"]


def test_a_wrong_or_incomplete_folder_says_what_to_give(copy):
    with pytest.raises(CheckpointError, match=re.escape(f"Give checkpoint={copy}.")):
        converted(f"checkpoint={copy}/en/pos/random.pt")
    (copy / "en/pretrain/random.pt").unlink()
    with pytest.raises(CheckpointError, match=r"pretrain/random\.pt does not exist.*download"):
        converted(f"checkpoint={copy}")


def assert_same_conversion(ours, expected):
    torch.testing.assert_close(ours.state_dict, expected.state_dict, rtol=0, atol=0)
    assert (ours.assets, ours.settings) == (expected.assets, expected.settings)


def rewrite_as_before_packages(folder):
    """Up to 1.5.0, a catalogue had default processors, with their dependencies apart."""
    entry = json.loads((folder / "resources.json").read_text())["en"]
    entry["default_processors"] = entry.pop("packages")["default"] | {"ner": "ontonotes"}
    entry["default_dependencies"] = {"pos": entry["pos"]["random"].pop("dependencies")}
    text = json.dumps({"en": entry}, indent=2).replace("\n", "\r\n")
    (folder / "resources.json").write_bytes(text.encode("utf-8-sig"))


@pytest.mark.parametrize(
    "change", [rewrite_as_before_packages, lambda folder: (folder / "resources.json").unlink()]
)
def test_an_older_catalogue_or_none_gives_the_same_bundle(copy, random_models, eager, change):
    change(copy)
    expected = converted(f"checkpoint={random_models}").conversion
    assert_same_conversion(converted(f"checkpoint={copy}").conversion, expected)
    assert_same(eager(f"checkpoint={copy}"), Reference(copy, lang="en"))


def test_the_released_swedish_models_with_the_catalogue_of_their_time(checkpoints, cases, tmp_path):
    shutil.copytree(checkpoints / "stanza" / "sv", tmp_path / "sv")
    shutil.copy(cases / "stanza" / "old_resources.json", tmp_path / "resources.json")
    ours = converted(f"checkpoint={tmp_path}", "model.lang=sv").conversion
    expected = converted(f"checkpoint={checkpoints}/stanza", "model.lang=sv").conversion
    assert_same_conversion(ours, expected)
    assert list(Reference(tmp_path, lang="sv").pipeline.processors) == ["tokenize", "lemma"]


def test_a_folder_with_only_its_tokenizer_says_how_to_export_that(copy):
    for kind in ("mwt", "pos", "lemma"):
        shutil.rmtree(copy / "en" / kind)
    with pytest.raises(CheckpointError, match="keep only tokenize in `processors`"):
        converted(f"checkpoint={copy}")
    assert converted(f"checkpoint={copy}", "model.processors=[tokenize]").conversion.assets


def test_without_a_catalogue_several_models_are_chosen_by_name(copy):
    (copy / "resources.json").unlink()
    shutil.copy(copy / "en/pos/random.pt", copy / "en/pos/other.pt")
    with pytest.raises(RecipeError, match=re.escape("from: other, random.")):
        converted(f"checkpoint={copy}")
    settings = converted(f"checkpoint={copy}", "model.package=other").conversion.settings
    assert settings.processors == {"pos": "other"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A tagger's four files, loose in one folder as a training run leaves them."""
    root = tmp_path_factory.mktemp("trained")
    tagger = {"charlm": True, "hidden_dim": 9}
    folder = resources(root / "resources", tokenize=None, mwt=None, pos=tagger, lemma=None) / "en"
    paths = {}
    for kind in ("pos", "pretrain", "forward_charlm", "backward_charlm"):
        path = (folder / kind / "random.pt").rename(root / f"My_{kind}.pt")
        paths["pos_model_path" if kind == "pos" else f"pos_{kind}_path"] = str(path)
    return paths


def keys(paths):
    return [f"model.{key}={path}" for key, path in paths.items()]


def test_your_own_tagger_replaces_the_packages(trained, random_models, eager, original):
    model = eager(f"checkpoint={random_models}", *keys(trained))
    assert model.settings.processors["pos"] == "My_pos.pt"
    assert_same(model, Reference(random_models, lang="en", paths=trained))
    text = "She reads the books quickly."
    assert [word.xpos for word in model.annotate(text).words] != original.annotate(text).get("xpos")


def test_your_own_files_need_no_catalogue_and_are_never_called_released(trained, hub, eager):
    options = [hub.option, "model.lang=xx", "model.processors=[pos]", *keys(trained)]
    result = converted(*options)
    assert (hub.requests, result.released, len(result.origin.files)) == ([], False, 4)
    [job] = compose_jobs(["model=stanza", *options])
    assert_same(eager(*options), job.part("reference")(result.conversion.original))
    assert not converted(hub.option, *keys(trained)).released


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pos_pretrain_path": "null"}, "as model.pos_pretrain_path="),
        ({"pos_model_path": "absent.pt"}, "absent.pt does not exist"),
        ({"pos_model_path": "${.pos_pretrain_path}"}, "is not a Stanza pos file"),
        ({"lemma_model_path": "${.pos_model_path}"}, "only pos would be exported"),
    ],
)
def test_a_wrong_or_missing_path_is_named(trained, change, message):
    with pytest.raises((CheckpointError, RecipeError), match=re.escape(message)):
        converted("model.processors=[pos]", *keys(trained | change))
