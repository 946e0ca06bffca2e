"""What these systems do differently, simulated wherever the tests run."""

import errno
import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import filelock
import pytest

from speechzoo import AudioError, UsageError, file_names
from speechzoo.audio import read_audio
from speechzoo.batch.documents import DocumentNames
from speechzoo.bundle.manifest import is_safe_name
from speechzoo.cli import main
from speechzoo.tables.items import Item
from tests.corpus.builders import write_corpus


@pytest.fixture
def binding_locks(monkeypatch):
    """On Windows, no other handle can read a locked file, even in the process that locked it."""
    lock, open_path, handles, locked = filelock.lock_descriptor, Path.open, {}, {}

    def open_unless_locked(path, *arguments, **options):
        if path.absolute() in locked and not locked[path.absolute()].closed:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        file = open_path(path, *arguments, **options)
        handles[file.fileno()] = {path.absolute(): file}
        return file

    def lock_and_bind(descriptor, **options):
        locked.update(handles[descriptor])
        return lock(descriptor, **options)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    monkeypatch.setattr(filelock, "lock_descriptor", lock_and_bind)
    return locked


@pytest.mark.parametrize(("name", "output"), [("detect", "out.csv"), ("split", "out")])
def test_a_run_resumes_although_its_lock_binds(command, binding_locks, name, output):
    run = name, "in", "-j1", "-o", output
    write_corpus(Path("in"), 2, seconds=2)[1].rename("later.wav")
    assert command(*run).status == 0
    Path("later.wav").rename("in/later.wav")
    result = command(*run, "--resume")
    assert result.status == 0 and "after 1 done before" in result.err
    assert binding_locks


def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path, monkeypatch):
    redirected = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", redirected)
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "Иван"))
    with pytest.raises(SystemExit):
        main(["cache"])
    assert "Иван" in redirected.buffer.getvalue().decode()


def documents(monkeypatch, system, *paths):
    class Items(list):
        only_files = True

    monkeypatch.setattr(file_names, "sys", SimpleNamespace(platform=system))
    items = Items(Item(os.path.join("in", path)) for path in paths)  # noqa: PTH118
    format = SimpleNamespace(suffix=".txt", written_by_model=False)
    names = DocumentNames(Path("out"), format, items)
    names.check(items)
    return [names(item).name for item in items]


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_documents_that_differ_only_in_case_do_not_replace_each_other(monkeypatch, system):
    assert documents(monkeypatch, system, "A.wav", "a.mp3") == ["A.wav.txt", "a.mp3.txt"]
    with pytest.raises(UsageError, match="would both be"):
        documents(monkeypatch, system, "a.tar/A.wav", "a.tar/a.wav")


def test_a_shards_member_gets_a_name_that_windows_can_write(monkeypatch):
    members = "a.tar/at 12:30.wav", "a.tar/why?.wav"
    assert documents(monkeypatch, "win32", *members) == ["at 12_30.txt", "why_.txt"]
    assert file_names.writable("aux.txt") == "_aux.txt"
    assert documents(monkeypatch, "linux", *members) == ["at 12:30.txt", "why?.txt"]


def test_a_manifest_cannot_name_a_device():
    assert not any(map(is_safe_name, ["NUL", "con.onnx", "assets/Com1.json", "aux/a"]))
    assert all(map(is_safe_name, ["config.json", "auxiliary.onnx", "null"]))


def test_a_folder_is_not_reported_as_a_lack_of_rights(tmp_path, monkeypatch):
    def deny(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "open", deny)
    with pytest.raises(AudioError, match="is a folder"):
        read_audio(tmp_path)
