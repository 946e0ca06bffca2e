import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from speechzoo import CheckpointError, DownloadError
from speechzoo.bundle.recipe import OriginalFile
from speechzoo.originals import hub_client
from speechzoo_conversion.sources import Sources

WEIGHTS = bytes(range(256)) * 64
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        bodies = {"/good": WEIGHTS, "/corrupt": WEIGHTS[::-1], "/cut": WEIGHTS[:100]}
        if self.path == "/dropped":
            return
        self.send_response(200 if self.path in bodies else 404)
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()
        self.wfile.write(bodies.get(self.path, WEIGHTS))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub_client, "PAUSES", (0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("SPEECHZOO_CHECKPOINTS", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sources(server, route="good", **options):
    url = f"http://127.0.0.1:{server.server_port}/{route}"
    return Sources("toy", {"toy.pt": {"url": url, "sha256": SHA256}}, **options)


def test_a_download_is_cached_and_recorded(server):
    for _ in range(2):
        found = sources(server)
        assert found.original().read_bytes() == WEIGHTS
    assert server.requests == 1
    assert found.used["toy.pt"] == OriginalFile(SHA256, found.files["toy.pt"].url, pinned=True)


def test_a_damaged_cache_is_fetched_again(server):
    sources(server).original().write_bytes(b"rot")
    assert sources(server).original().read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ("corrupt", "wrong checksum"),
        ("cut", "connection failed"),
        ("dropped", "connection failed"),
        ("gone", "answered 404"),
    ],
)
def test_a_failed_download_names_file_address_and_place(server, tmp_path, route, cause):
    with pytest.raises(DownloadError, match=cause) as caught:
        sources(server, route).original()
    assert f"toy.pt from http://127.0.0.1:{server.server_port}/{route}" in str(caught.value)
    assert str(tmp_path / "cache/toy/toy.pt") in str(caught.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


def test_the_local_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    local = tmp_path / "toy/toy.pt"
    local.parent.mkdir()
    local.write_bytes(WEIGHTS)
    assert sources(server).original() == local
    local.write_bytes(b"fine-tuned")
    with pytest.raises(CheckpointError, match=f"wrong checksum.*expected {SHA256}.*checkpoint="):
        sources(server).original()
    assert sources(server, checkpoint=local).original() == local
    assert server.requests == 0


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
