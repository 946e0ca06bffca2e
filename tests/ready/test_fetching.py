"""Finding and downloading originals, as ready models and the exporter both do."""

import hashlib
import io
import os
import zipfile

import pytest
from huggingface_hub import constants, hf_hub_download

from speechzoo import CheckpointError, DownloadError, MissingExtraError
from speechzoo.bundle.recipe import OriginalFile
from speechzoo.originals.fetching import Original, fetch
from speechzoo_conversion.sources import Sources
from tests.hub.conftest import hub, pauses  # noqa: F401
from tests.ready.server import FileServer

WEIGHTS = bytes(range(256)) * 64
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()


@pytest.fixture
def server(cache):
    with FileServer() as server:
        server.reset({"/toy.pt": WEIGHTS})
        yield server


@pytest.fixture
def original(server):
    return Original("toy", "toy.pt", f"{server.url}/toy.pt", SHA256)


def contents(cache):
    """Lock files are empty."""
    return [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]


def test_a_download_is_cached_and_recorded(server, original, cache):
    for _ in range(2):
        sources = Sources("toy", {"toy.pt": {"url": original.url, "sha256": SHA256}})
        assert sources.original().read_bytes() == WEIGHTS
    assert len(server.requests) == 1
    assert contents(cache) == [cache / "toy/toy.pt"]
    assert sources.used == {"toy.pt": OriginalFile(SHA256, original.url, pinned=True)}


def test_a_damaged_cache_is_fetched_again(original):
    fetch(original).write_bytes(b"rot")
    assert fetch(original).read_bytes() == WEIGHTS


@pytest.mark.parametrize("faults", [["drop", "cut"], [503, 429], ["corrupt"], ["cut", "corrupt"]])
def test_a_passing_fault_is_retried(server, original, faults):
    server.faults += faults
    assert fetch(original).read_bytes() == WEIGHTS
    assert len(server.requests) == len(faults) + 1


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        ("corrupt", "wrong checksum", 3),
        ("cut", "connection failed", 3),
        ("drop", "connection failed", 3),
        (404, "answered 404", 3),
    ],
)
def test_a_failed_download_names_file_address_and_place(
    server, original, cache, fault, cause, attempts
):
    server.faults += [fault] * 9
    with pytest.raises(DownloadError, match=cause) as caught:
        fetch(original)
    assert f"toy.pt from {original.url}" in str(caught.value)
    assert str(caught.value).endswith(f"save it as {cache / 'toy/toy.pt'}")
    assert len(server.requests) == attempts
    assert not contents(cache)


def test_the_local_folder_comes_first_and_is_checked(server, original, tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    local = tmp_path / "toy/toy.pt"
    local.parent.mkdir()
    local.write_bytes(WEIGHTS)
    assert fetch(original) == local
    local.write_bytes(b"fine-tuned")
    with pytest.raises(CheckpointError, match=f"wrong checksum.*expected {SHA256}.*checkpoint="):
        fetch(original)
    assert Sources("toy", checkpoint=local).original() == local
    assert server.requests == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    ],
)
def test_a_checkpoint_that_holds_no_weights(tmp_path, content, message):
    if content is not None:
        (tmp_path / "own.pt").write_bytes(content)
    with pytest.raises(CheckpointError, match=message):
        Sources("toy", checkpoint=tmp_path / "own.pt").original()


@pytest.fixture
def on_hub(hub, pauses, cache):  # noqa: F811
    """A file of a private repository, by the address that a recipe would give."""
    commit = hub.create("authors/toy", {"v1/toy.bin": WEIGHTS}, private=True).head
    url = f"https://huggingface.co/authors/toy/resolve/{commit}/v1/toy.bin"
    return Sources("toy", {"toy.bin": {"url": url, "sha256": SHA256}})


@pytest.mark.parametrize("fault", [None, "drop", "cut"])
def test_a_hub_file_comes_with_the_users_endpoint_and_token(hub, on_hub, cache, fault):  # noqa: F811
    hub.fail("get", fault, times=1)
    assert on_hub.original().read_bytes() == WEIGHTS
    assert contents(cache) == [cache / "toy/toy.bin"]


def test_a_damaged_hub_file_is_not_kept(hub, on_hub, cache):  # noqa: F811
    hub.fail("get", "corrupt", times=1)
    with pytest.raises(DownloadError, match="wrong checksum"):
        on_hub.original()
    assert not contents(cache)
    assert on_hub.original().read_bytes() == WEIGHTS


def test_a_hub_file_without_a_token_says_how_to_log_in(on_hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(DownloadError, match=r"toy\.bin from https://huggingface.*hf auth login"):
        on_hub.original()


def test_offline_mode_makes_no_request_and_uses_the_hubs_own_cache(hub, on_hub, monkeypatch):  # noqa: F811
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match=r"Unset HF_HUB_OFFLINE.*save it as"):
        on_hub.original()
    assert hub.log == []

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    hf_hub_download("authors/toy", "v1/toy.bin", revision=hub.repositories["authors/toy"].head)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert on_hub.original().read_bytes() == WEIGHTS


@pytest.fixture
def in_wheel(server, monkeypatch):
    """A file of a package that needs torch, on an index that only pip's configuration names."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr("toy_vad/data/toy.jit", WEIGHTS)
        wheel.writestr("toy_vad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        metadata = "Metadata-Version: 2.1\nName: toy-vad\nVersion: 1.0\nRequires-Dist: torch\n"
        wheel.writestr("toy_vad-1.0.dist-info/METADATA", metadata)
    name = "toy_vad-1.0-py3-none-any.whl"
    page = f'<!DOCTYPE html><a href="/{name}">{name}</a>'.encode()
    server.reset({"/simple/toy-vad/": page, f"/{name}": archive.getvalue()})
    for variable in [variable for variable in os.environ if variable.startswith("PIP_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    return Original("toy", "toy.jit", "package:toy_vad/data/toy.jit", SHA256, wheel="toy-vad==1.0")


def install(folder, content, monkeypatch):
    (folder / "toy_vad/data").mkdir(parents=True)
    (folder / "toy_vad/__init__.py").write_text("raise SystemExit('this must not be imported')")
    (folder / "toy_vad/data/toy.jit").write_bytes(content)
    monkeypatch.syspath_prepend(folder)


def test_a_wheel_is_fetched_alone_past_another_version(server, in_wheel, cache, monkeypatch):
    install(cache.parent / "site", b"the weights of another release", monkeypatch)
    assert fetch(in_wheel).read_bytes() == WEIGHTS
    assert server.requests == list(server.files)
    assert contents(cache) == [cache / "toy/toy.jit"]


@pytest.mark.parametrize("place", ["variables", "pip.conf"])
def test_a_wheel_arrives_whatever_pip_may_install(in_wheel, tmp_path, monkeypatch, place):
    (tmp_path / "pins.txt").write_text("toy-vad==0.5")
    settings = {
        "require-hashes": "yes",
        "require-virtualenv": "yes",
        "no-binary": ":all:",
        "constraint": "pins.txt",
        "requirement": "pins.txt",
    }
    if place == "pip.conf":
        lines = [f"{key} = {value}" for key, value in settings.items()]
        (tmp_path / place).write_text("\n".join(["[download]", *lines]))
        monkeypatch.setenv("PIP_CONFIG_FILE", place)
    else:
        for key, value in settings.items():
            monkeypatch.setenv(f"PIP_{key.upper().replace('-', '_')}", value)
    assert fetch(in_wheel).read_bytes() == WEIGHTS


def test_a_frozen_application_says_where_to_put_the_file(server, in_wheel, cache, monkeypatch):
    monkeypatch.setattr("sys.frozen", True, raising=False)
    with pytest.raises(DownloadError, match="frozen application") as caught:
        fetch(in_wheel)
    assert str(caught.value).endswith(f"save it as {cache / 'toy/toy.jit'}")
    assert server.requests == []


def test_an_installed_package_saves_the_download(server, in_wheel, cache, monkeypatch):
    install(cache.parent / "site", WEIGHTS, monkeypatch)
    assert fetch(in_wheel) == cache.parent / "site/toy_vad/data/toy.jit"
    assert server.requests == []


def test_an_index_without_the_wheel_names_it_and_the_file(server, in_wheel):
    server.files.clear()
    with pytest.raises(DownloadError, match=r"toy\.jit in the wheel of toy-vad==1\.0: pip said"):
        fetch(in_wheel)


def test_a_package_that_names_no_wheel_must_be_installed(cache):
    with pytest.raises(MissingExtraError, match="comes with toy_vad"):
        fetch(Original("toy", "toy.jit", "package:toy_vad/data/toy.jit", SHA256))
