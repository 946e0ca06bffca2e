"""What Windows, network drives and frozen applications do differently, simulated."""

import ntpath
import os
import sys
import tarfile
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
import typer.core

import speechzoo
from speechzoo.batch import documents
from speechzoo.batch.backlog import Backlog
from speechzoo.batch.local import run_in_processes
from speechzoo.batch.rows import Request
from speechzoo.cli import main
from speechzoo.tables import paths
from speechzoo.tables.items import Item
from speechzoo.tasks.resolver import ModelLoader, resolve
from tests.corpus.builders import StandardInputRows, parse_csv, write_corpus


@pytest.fixture
def network_drive(monkeypatch):
    """Every file and folder has the inode 0."""
    stat = Path.stat

    def without_inode(path, **options):
        mode, _, *rest = status = stat(path, **options)
        return os.stat_result((mode, 0, *rest), {"st_mtime_ns": status.st_mtime_ns})

    monkeypatch.setattr(Path, "stat", without_inode)


def test_no_subfolder_of_a_network_drive_is_skipped(run, network_drive):
    files = [*write_corpus(Path("in/a"), 1), *write_corpus(Path("in/b/c"), 1)]
    Path("in/b/loop").symlink_to("..")
    assert [row["path"] for row in run("detect", "in", "-j1").rows] == list(map(str, files))


def test_on_a_network_drive_only_an_input_is_taken_for_one(run, network_drive):
    [path] = write_corpus(Path(), 1)
    Path("out.csv").write_text("earlier")
    Path("link.csv").symlink_to(path)
    run("detect", path, "-o", "out.csv", "--overwrite")
    assert "also an input" in run("detect", path, "-o", "link.csv", "--overwrite", status=2).err


@pytest.mark.parametrize(
    ("word", "expected"), [("*.wav", ["a1.wav", "a[1].wav"]), ("a[1].wav", ["a[1].wav"])]
)
def test_patterns_are_expanded_where_the_shell_leaves_them(
    run, capsys, monkeypatch, word, expected
):
    for path, name in zip(write_corpus(Path(), 2), ["a1.wav", "a[1].wav"], strict=True):
        path.rename(name)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["speechzoo", "detect", word, "-j1"])
    with pytest.raises(SystemExit):
        main()
    assert sorted(row["path"] for row in parse_csv(capsys.readouterr().out)) == expected


def test_a_member_of_a_shard_is_found_after_a_backslash(run):
    with tarfile.open("shard.tar", "w") as shard:
        shard.add(write_corpus(Path("in"), 1)[0], "deep/a.wav")
    [row] = run("detect", "shard.tar\\deep\\a.wav").rows
    assert row | {"id": "deep/a"} == run("detect", "shard.tar").rows[0]


def test_inputs_on_two_drives_get_a_folder_for_each(monkeypatch):
    windows = SimpleNamespace(path=ntpath, pardir="..", sep="\\")
    monkeypatch.setattr(paths, "os", windows)
    assert paths.below(PureWindowsPath("C:/lists"), "D:\\audio\\a.wav") is None

    for name, value in {"os": windows, "Path": PureWindowsPath}.items():
        monkeypatch.setattr(documents, name, value)

    class Items(list):
        only_files = True

    items = Items([Item("C:\\talks\\a.wav"), Item("D:\\talks\\a.wav")])
    format = SimpleNamespace(suffix=".txt", written_by_model=False)
    names = documents.DocumentNames(PureWindowsPath("out"), format, items)
    assert [names(item).as_posix() for item in items] == ["out/C/talks/a.txt", "out/D/talks/a.txt"]


def test_no_thread_of_a_worker_waits_on_standard_input():
    rows = StandardInputRows(ModelLoader(speechzoo.SileroVad, resolve("silero_vad")))
    [outcome] = run_in_processes(rows, Backlog([Request(Item("a"))], 1, 1), 1, 1)
    assert outcome.rows == [{"is_pipe": False}]


def test_a_frozen_application_is_not_started_again(run, vad, monkeypatch):
    write_corpus(Path("in"), 2)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", "application")
    assert len(run("detect", "in", "-j2").rows) == 2
