"""Finding a package's files: in a folder, or on a server of our own that stands in for the Hub."""

import functools
import json
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from speechzoo import CheckpointError, DownloadError, RecipeError
from speechzoo_conversion.reference.stanza import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.stanza.builders import edit

OFFICIAL = "https://huggingface.co/stanfordnlp/stanza-{lang}/resolve/v{resources_version}/models/{filename}"


def converted(*overrides):
    return convert(compose_jobs(["model=stanza", *overrides])[0])


@pytest.fixture
def hub(seeded, tmp_path, monkeypatch):
    root, requests = tmp_path / "hub", []
    models = shutil.copytree(seeded / "en", root / "stanfordnlp/stanza-en/resolve/v1.15.0/models")
    catalogue = json.loads((seeded / "resources.json").read_text()) | {"url": OFFICIAL}
    packages = catalogue["en"]["packages"]
    packages["default"] |= {"depparse": "seeded", "optional": {"coref": "seeded"}}
    packages["default_accurate"] = packages["default"] | {"pos": "combined_electra-large"}
    (root / "catalogue.json").write_text(json.dumps(catalogue))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("HF_ENDPOINT", address)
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
        "pos/seeded.pt",
        "pretrain/seeded.pt",
    ]
    assert result.released and all(file["pinned"] for file in result.files.values())
    converted(*options)
    assert len(hub.requests) == 3
    original = Reference(result.conversion.original, lang="English", processors="pos")
    assert "pos" in original.pipeline.processors


def test_a_wrong_checksum_is_refused_and_the_catalogue_is_fetched_anew(hub):
    path = hub.models / "tokenize" / "seeded.pt"
    content = path.read_bytes()
    path.write_bytes(content + b"x")
    with pytest.raises(DownloadError, match=r"tokenize/seeded\.pt .* wrong checksum"):
        converted(hub.option)
    path.write_bytes(content)
    converted(hub.option)
    assert hub.requests.count("/catalogue.json") == 2


def test_a_transformer_package_is_refused_before_any_download(hub):
    with pytest.raises(CheckpointError, match=r"electra-large.*Use model\.package=default\."):
        converted(hub.option, "model.package=default_accurate")
    assert hub.requests == ["/catalogue.json"]


def test_checksums_bind_the_local_folder_but_not_your_own_checkpoint(copy, tmp_path, monkeypatch):
    folder = copy.rename(tmp_path / "stanza")
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    assert converted().conversion.original == folder
    edit(folder, "mwt", lambda checkpoint: checkpoint["dict"].clear())
    with pytest.raises(CheckpointError, match=r"mwt/seeded\.pt has the wrong checksum"):
        converted()
    assert not converted(f"checkpoint={folder}").released


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.lang=englsh", "(did you mean english?). Choose model.lang= from: en."),
        ("model.package=fast", "Choose model.package= from: default."),
        ("model.processors=[tokenize,depparse]", "names depparse"),
        ("model.processors=mwt", "Add tokenize"),
    ],
)
def test_unknown_names_list_the_choices(seeded, override, message):
    with pytest.raises(RecipeError, match=re.escape(message)):
        converted(f"checkpoint={seeded}", override)


def test_a_models_name_serves_as_a_package(seeded):
    settings = converted(f"checkpoint={seeded}", "model.package=seeded").conversion.settings
    assert list(settings["processors"]) == ["tokenize", "mwt", "pos", "lemma"]


def test_a_wrong_or_incomplete_folder_says_what_to_give(copy):
    with pytest.raises(CheckpointError, match=re.escape(f"Give checkpoint={copy}.")):
        converted(f"checkpoint={copy}/en/pos/seeded.pt")
    (copy / "en/pretrain/seeded.pt").unlink()
    with pytest.raises(CheckpointError, match=r"pretrain/seeded\.pt does not exist.*download"):
        converted(f"checkpoint={copy}")
