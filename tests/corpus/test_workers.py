"""How a worker gets its model, and what a Dask worker answers. Real clusters are tested apart."""

import dataclasses
import os
import pickle
import shutil
import time
import warnings
from pathlib import Path

import pytest

import speechzoo
from speechzoo.batch import remote
from speechzoo.batch.outcomes import compute_whole
from speechzoo.batch.rows import Request
from speechzoo.notices import warn
from speechzoo.tables.items import Item
from speechzoo.tasks.resolver import ModelLoader, resolve
from tests.corpus.builders import FragileRows


def unseen(loader):
    """As on a machine that lacks the folder in which this one has the model."""
    return dataclasses.replace(
        loader, location=dataclasses.replace(loader.location, folder=Path("/unseen"))
    )


def test_a_worker_prepares_a_ready_model_itself_or_says_why_not(tmp_path, monkeypatch):
    loader = unseen(ModelLoader(speechzoo.SileroVad, resolve("silero_vad")))
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "theirs"))
    assert loader.load(1).bundle.folder.is_relative_to(tmp_path / "theirs")

    (tmp_path / "file").touch()
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(
        speechzoo.BundleError, match=r"Could not prepare silero_vad.*SPEECHZOO_CACHE"
    ):
        loader.load(1)


def test_a_worker_that_cannot_see_an_exported_bundle_says_so(vad, tmp_path):
    shutil.copytree(vad, tmp_path / "mine")
    rows = FragileRows(ModelLoader(speechzoo.SileroVad, resolve(str(tmp_path / "mine"))))
    shutil.rmtree(tmp_path / "mine")
    answer = remote.compute(
        speechzoo.__version__, pickle.dumps(rows), pickle.dumps([Request(Item("a"))])
    )
    assert "file system that all workers share" in answer


def test_a_worker_with_another_version_says_so():
    assert f"has speechzoo {speechzoo.__version__}" in remote.compute("0.0.1", b"", b"")


def test_a_dask_worker_keeps_its_child_between_tasks_and_ends_it_when_idle(monkeypatch):
    rows = pickle.dumps(FragileRows(ModelLoader(speechzoo.SileroVad, resolve("silero_vad"))))

    def child():
        answer = remote.compute(speechzoo.__version__, rows, pickle.dumps([Request(Item("a"))]))
        return pickle.loads(answer)[0].rows[0]["process"]

    first = child()
    monkeypatch.setattr(remote, "IDLE_SECONDS", 0.0)
    assert child() == first
    deadline = time.monotonic() + 60
    with pytest.raises(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(first, 0)
            time.sleep(0.01)


def test_warnings_travel_with_their_result():
    class NoisyRows(FragileRows):
        def compute(self, model, request):
            warn("before")
            yield {}
            warn("after")

    shown = warnings.showwarning
    assert compute_whole(NoisyRows(None), None, Request(Item("a"))).warnings == ["before", "after"]
    assert warnings.showwarning is shown
