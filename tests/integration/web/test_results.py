"""The table: what gets a row, what survives, and how it leaves for a spreadsheet."""

import codecs
import json
import os
import shutil

import numpy as np
import pytest

from tests.audio.builders import encoded, speech
from tests.integration.web.helpers import (
    DONE,
    assert_scores,
    in_both_browsers,
    load,
    names,
    python_scores,
    score,
    table,
    write,
)

pytestmark = pytest.mark.integration

COPY_THE_TABLE = """{
  getSelection().selectAllChildren(document.querySelector("table"));
  const event = new ClipboardEvent("copy", { clipboardData: new DataTransfer(), bubbles: true });
  document.body.dispatchEvent(event);
  event.clipboardData.getData("text/plain");
}"""


def test_single_rows_are_removed_and_come_back_by_keyboard(step, nisqa, clips):
    load(step, nisqa)
    before = score(step, clips)
    step("click", "[aria-label='Remove 9.wav']")
    assert names(step("press", "Enter")) == ["10.wav"]
    assert step("press", "Enter").focus == "undo"
    assert names(step("press", "Enter")) == ["10.wav"]
    assert names(step("press", "Control", "z")) == ["10.wav", "b.wav"]
    assert step("press", "Enter").rows == before.rows


def test_columns_sort_and_failures_come_last(step, nisqa, clips, tmp_path):
    load(step, nisqa)
    page = score(step, [*write(tmp_path, {"a.wav": b""}), *clips])
    for index, column in enumerate(["mos", "noisiness"]):
        rising = sorted(page.rows[1:], key=lambda row: row.scores[index])
        assert step("click", f"[data-column={column}]").rows == [*rising, page.rows[0]]
        assert step("click", f"[data-column={column}]").rows == [*rising[::-1], page.rows[0]]
    assert step("click", "[data-column=noisiness]").rows == page.rows
    assert names(step("click", "[data-column=file]")) == ["9.wav", "10.wav", "a.wav", "b.wav"]
    assert names(step("click", "[data-column=length]")) == ["10.wav", "b.wav", "9.wav", "a.wav"]


@in_both_browsers
def test_the_csv_is_the_commands(step, nisqa, cli, tmp_path, downloaded):
    clip = encoded(speech(16000, 0.5), 16000)
    odd = ["=1+1.wav", "-3 dB.wav", "@home.wav", 'a, "b".wav', "né 日本.wav"]
    paths = write(tmp_path / "audio", dict.fromkeys(odd, clip) | {"empty.wav": b""})
    load(step, nisqa)
    score(step, paths)
    step("click", "#csv")
    ours = downloaded("nisqa.csv").read_bytes().decode("utf-8-sig")

    arguments = ["--model", nisqa, "-o", tmp_path / "scores.csv", "--", *odd, "empty.wav"]
    cli("score", *arguments, cwd=tmp_path / "audio")
    theirs = (tmp_path / "scores.csv").read_bytes().decode()
    assert ours.split("\n")[0] == theirs.split("\n")[0]
    assert ours.count("\n") == theirs.count("\n") and "\r" not in ours
    for found, expected in zip(*map(table, (ours, theirs)), strict=True):
        assert bool(found.pop("error")) == bool(expected.pop("error"))
        for column, value in expected.items():
            if column.endswith("_pred") and value:
                assert float(found[column]) == pytest.approx(float(value), abs=1e-3)
                assert found[column] == str(np.float32(found[column]))
            else:
                assert found[column] == value


@pytest.mark.parametrize("width", [1200, 390])
def test_a_copy_pastes_as_columns(step, nisqa, clips, width):
    step("resize", width, 800)
    load(step, nisqa)
    page = score(step, clips)
    rows = table(step("evaluate", COPY_THE_TABLE).value, "\t")
    assert [row["deg"] for row in rows] == names(page)
    expected = [row.scores[4] for row in page.rows]
    assert [float(row["loud_pred"]) for row in rows] == pytest.approx(expected)


def test_an_audio_folder_with_a_manifest_of_its_own_is_scored(step, nisqa, clips):
    folder = clips[0].parent
    manifest = json.dumps({"name": "my corpus", "task": "tts", "files": ["10.wav"]}).encode()
    write(folder, {"manifest.json": manifest, "notes.txt": b"text", "._b.wav": b"resource fork"})
    load(step, nisqa)
    step("drop", [folder])
    page = step("wait", DONE, 3)
    assert (names(page), page.notices) == (["clips/10.wav", "clips/9.wav", "clips/b.wav"], [])
    assert_scores(page.rows, python_scores(nisqa, clips))


@pytest.mark.parametrize("given", ["as a folder", "as its files", "with the audio inside"])
def test_audio_and_a_bundle_are_dropped_together(step, nisqa, clips, tmp_path, given):
    if given == "with the audio inside":
        dropped = [shutil.copytree(nisqa, clips[0].parent, dirs_exist_ok=True)]
    else:
        dropped = [clips[0].parent, *([nisqa] if given == "as a folder" else nisqa.iterdir())]
    step("drop", dropped)
    page = step("wait", DONE, 3)
    assert page.notices == []
    assert_scores(page.rows, python_scores(nisqa, clips))


def test_a_bundles_six_files_give_no_rows(step, nisqa):
    step("drop", list(nisqa.iterdir()))
    page = step("wait", "option")
    assert (page.rows, page.notices) == ([], [])


def test_files_of_one_name_show_their_paths(step, nisqa, tmp_path):
    files = {"a/001.wav": encoded(speech(), 16000), "b/001.wav": encoded(speech() / 9, 16000)}
    paths = write(tmp_path, files)
    for path in paths:
        os.utime(path, (1e9, 1e9))  # as when both come out of one archive
    load(step, nisqa)
    step("drop", [tmp_path / "a", tmp_path / "b"])
    assert names(step("wait", DONE, 2)) == ["a/001.wav", "b/001.wav"]

    # A folder that comes again adds nothing. Of lone files, a browser tells only the names.
    step("choose", "#audio-folder", [tmp_path / "a"])
    step("choose", "#audio", paths)
    rows = step("wait", DONE, 4).rows
    assert [row.label for row in rows[2:]] == ["001.wav", "001.wav (2)"]
    assert [row.scores for row in rows[2:]] == [row.scores for row in rows[:2]]


def test_lone_files_of_one_name_differ_in_the_csv_too(step, nisqa, tmp_path, downloaded):
    files = {f"{n}/prise é.wav": encoded(speech(16000, 0.5) / n, 16000) for n in (1, 2, 3)}
    first, *others = write(tmp_path, files)
    load(step, nisqa)
    score(step, [first])
    step("click", "#clear")
    score(step, others)
    labels = [row.label for row in step("click", "#undo").rows]
    assert labels == ["prise é.wav (3)", "prise é.wav", "prise é.wav (2)"]

    step("click", "#csv")
    data = downloaded("nisqa.csv").read_bytes()
    assert data.startswith(codecs.BOM_UTF8)  # by which Excel knows the encoding
    assert [row["deg"] for row in table(data.decode("utf-8-sig"))] == labels


def test_a_folder_without_audio_says_so(step, tmp_path):
    write(tmp_path, {"papers/notes.txt": b"text"})
    step("drop", [tmp_path / "papers"])
    assert step("wait", "#audio-notice").notices == ["There are no audio files here."]
