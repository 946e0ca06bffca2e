import json
import pickle
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest
from huggingface_hub import constants, hf_hub_download, scan_cache_dir
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo import BundleError, DownloadError, SpeechZooWarning
from speechzoo.bundle.hub import MAX_MANIFEST_BYTES, HubBundle
from speechzoo.originals.hub_client import is_revision, redact
from speechzoo.tasks.resolver import resolve
from tests.hub.builders import REPO, contents, editing
from tests.hub.server import TOKEN

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses")]
FILES = ["model.onnx", "report.json"]


def download(repo, revision=None, only=None):
    return HubBundle(repo, revision).bundle(only).folder


def spoil(path):
    """Change one digit, which keeps the size, and keeps JSON valid."""
    path.write_bytes(path.read_bytes().replace(b"8", b"9", 1))


def test_it_fills_the_standard_cache_once(hub, hosted, toy, caplog):
    caplog.set_level("INFO", "speechzoo")
    folder = download(REPO)
    assert f"Fetching {REPO}" in caplog.text
    assert contents(folder) == contents(toy())
    assert Path(hf_hub_download(REPO, "model.onnx", local_files_only=True)).parent == folder
    cache = scan_cache_dir(constants.HF_HUB_CACHE)
    assert not cache.warnings
    assert [set(repo.refs) for repo in cache.repos] == [{"main"}]

    hub.log.clear()
    caplog.clear()
    assert download(REPO, hosted.head) == folder
    assert not hub.log
    assert download(REPO) == folder
    assert hub.log == [("head", "manifest.json")]
    assert "Fetching" not in caplog.text


def test_offline_mode(hub, hosted, monkeypatch):
    hosted.tags["v1"] = hosted.head
    folder = download(REPO, "v1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert speechzoo.load(REPO, revision="v1").bundle.folder == folder
    with pytest.raises(DownloadError, match="Unset HF_HUB_OFFLINE"):
        download(REPO)


@pytest.mark.parametrize("fault", ["drop", 429, 503])
def test_an_unreachable_hub_gives_the_cached_bundle_at_once(hub, hosted, pauses, fault):
    folder = download(REPO)
    hub.fail("head", fault)
    with pytest.warns(SpeechZooWarning, match="Using the cached"):
        assert download(REPO) == folder
    assert not pauses


def test_a_commit_during_the_download_mixes_nothing(hub, hosted, toy):
    hub.fail("get", lambda: hosted.commit(contents(toy(1))), times=1)
    assert contents(download(REPO)) == contents(toy())
    assert contents(download(REPO)) == contents(toy(1))


def test_an_interrupted_update_leaves_the_old_version_usable(hub, hosted, toy, monkeypatch):
    old = download(REPO)
    hosted.commit(contents(toy(1)))
    download(REPO, only=["report.json"])
    hub.fail("get", "cut", name="model.onnx")
    with pytest.raises(DownloadError, match="connection to"):
        download(REPO)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert download(REPO) == old


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("fault", ["corrupt", "cut", "drop"])
def test_a_passing_fault_is_overcome(hub, hosted, toy, fault, name):
    hub.fail("get", fault, times=1, name=name)
    assert contents(download(REPO)) == contents(toy())
    assert hub.faults[0].times == 0


@pytest.mark.parametrize(
    ("route", "fault", "text"),
    [
        ("head", 401, "did not accept the token"),
        ("head", 403, "denied access"),
        ("head", 429, "limiting requests"),
        ("head", 502, "answered 502"),
        ("head", "drop", "connection to"),
        ("head", 200, "did not answer as the Hub does"),
        ("get", 503, "answered 503"),
        ("get", "cut", "connection to"),
    ],
)
def test_a_lasting_fault_is_one_message(hub, hosted, toy, pauses, route, fault, text):
    hub.fail(route, fault)
    with pytest.raises(DownloadError, match=text) as caught:
        speechzoo.load(REPO)
    assert "\n" not in str(caught.value)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    assert sum(pauses) < 60
    hub.faults.clear()
    assert contents(download(REPO)) == contents(toy())


def test_a_file_that_keeps_arriving_damaged_is_refused(hub, hosted, toy):
    hub.fail("get", "corrupt", times=2, name="model.onnx")
    with pytest.raises(DownloadError, match=r"model\.onnx of someone/toy does not have the SHA"):
        download(REPO)
    assert contents(download(REPO)) == contents(toy())


def test_a_resolved_id_fetches_only_the_manifest_and_stays_on_its_commit(hub, hosted, toy):
    first, location = hosted.head, resolve(REPO)
    assert not hub.log
    assert (location.outline.task, location.source) == ("generic", f"{REPO}@{first}")
    assert {name for _, name in hub.log} == {"manifest.json"}
    hosted.commit(contents(toy(1)))
    for again in (pickle.loads(pickle.dumps(location)), resolve(location.source)):
        assert contents(again.bundle().folder) == contents(toy())


@pytest.mark.parametrize("name", FILES)
def test_a_corrupt_cache_is_repaired_or_else_reported(hosted, toy, monkeypatch, name):
    folder = download(REPO)
    spoil(folder / name)
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(DownloadError, match=f"Could not download {name} .*offline"):
            speechzoo.load(REPO)
    assert contents(download(REPO)) == contents(toy())


@pytest.mark.parametrize("pinned", [False, True])
def test_an_oversized_manifest_is_not_fetched(hub, hosted, pinned):
    hosted.commit({"manifest.json": b" " * (MAX_MANIFEST_BYTES + 1)})
    with pytest.raises(BundleError, match="larger than 10 MB"):
        download(REPO, hosted.head if pinned else None)
    assert ("get", "manifest.json") not in hub.log


@pytest.mark.parametrize("card", [b"Edited on the Hub", None])
def test_the_card_may_be_edited_or_removed_on_the_hub(hosted, command, card):
    hosted.commit({"README.md": card})
    assert command("check", REPO).status == 0
    assert command("download", REPO, "-o", "copy").status == 0
    assert command("check", "copy").status == 0


def test_several_threads_share_one_cache(hosted, toy):
    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(download, [REPO] * 4))
    assert contents(folder) == contents(toy())


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"manifest.json": None}, "not a speechzoo bundle"),
        ({"manifest.json": b'{"name": "a web app"}'}, "not a valid manifest"),
        ({"manifest.json": b"<html>"}, "not a valid manifest"),
        ({"manifest.json": b'{"format_version": 2}'}, "Upgrade speechzoo"),
        ({"model.onnx": None}, "lacks model.onnx"),
    ],
    ids=["none", "foreign", "html", "newer", "no graph"],
)
def test_a_repository_that_is_not_a_bundle(hosted, changes, text):
    hosted.commit(changes)
    with pytest.raises(BundleError, match=text):
        speechzoo.load(REPO)


def test_wrong_names(hub, hosted, monkeypatch):
    with pytest.raises(DownloadError, match="no such repository"):
        speechzoo.load("someone/else")
    with pytest.raises(BundleError, match="no branch, tag or commit 'v9'"):
        speechzoo.load(REPO, revision="v9")
    hosted.gated = True
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(DownloadError, match="gated"):
        speechzoo.load(REPO)
    hub.log.clear()
    for revision in ("", "../main", 1.1):
        with pytest.raises(BundleError, match="cannot name a branch"):
            speechzoo.load(REPO, revision=revision)
    assert not hub.log


@pytest.mark.parametrize(
    "name", ["../outside", "a/../../outside", "..\\outside", "C:outside", None]
)
def test_a_manifest_names_no_file_outside_its_folder(hub, bundle, tmp_path, name):
    name = name or str(tmp_path / "outside")
    with editing(bundle) as manifest:
        manifest["files"][name] = manifest["files"]["LICENSE"]
    hub.create(REPO, contents(bundle))
    with pytest.raises(BundleError, match="not a file name inside"):
        speechzoo.load(REPO)
    assert {asked for _, asked in hub.log} == {"manifest.json"}


def test_a_manifest_runs_no_code(hub, bundle, command, tmp_path):
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w')"
    with editing(bundle) as manifest:
        manifest["recipe"]["network"] = {"_target_": "builtins.exec", "_args_": [code]}
        manifest["recipe"]["card"] = {"usage": code}
    repo = hub.create(REPO, contents(bundle) | {"__init__.py": code.encode()})
    assert [command(method, REPO).status for method in ("info", "check")] == [0, 0]
    assert ("get", "__init__.py") not in hub.log
    repo.commit({"manifest.json": json.dumps(manifest | {"task": "os.system"}).encode()})
    with pytest.raises(BundleError, match="Unknown task"):
        speechzoo.load(REPO)
    assert not marker.exists()


def test_a_local_load_does_not_import_the_hub_client(bundle):
    code = (
        "import sys, speechzoo; speechzoo.load('toy'); sys.exit('huggingface_hub' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a./\\: \0", max_size=6).filter(lambda text: "a" in text or len(text) < 3))
def test_an_allowed_revision_stays_inside_the_cache(text):
    path = PureWindowsPath(text)
    escapes = bool(path.anchor) or ".." in path.parts or not path.parts or "\0" in text
    assert not (escapes and is_revision(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bearer anything rest", "Bearer *** rest"),
        (f"a {TOKEN}.", "a ***."),
        ("PUT https://host/key?X-Signature=abc&b=c failed", "PUT https://host/key?*** failed"),
        ("https://name:password@host/a", "https://***@host/a"),
        ("Is hf_hub_download cached? No", "Is hf_hub_download cached? No"),
    ],
)
def test_redaction(text, expected):
    assert redact(text) == expected
