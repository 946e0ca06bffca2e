"""Every line of a list and every recording in a folder gets a row, or a message."""

import gzip
import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError
from speechzoo.tables.formats import Column, Csv
from tests.audio.builders import ffmpeg_encoded, speech
from tests.tables.builders import archive, clip, items, listing, write, write_parquet


def paths(found):
    return [item.path for item in found]


@pytest.mark.parametrize("first", ["talk.mov", "talk.xyz", "take1", "# 1.wav", "#1.wav", "a b.WAV"])
@pytest.mark.parametrize("header", ["", "clip,mos\n", "path,mos\n"])
def test_an_unusual_first_row_is_a_row(header, first):
    write(first)
    found = items(write("list.csv", f"{header}{first},3\na.wav,4\nb.wav,5\n"))
    assert paths(found) == [first, "a.wav", "b.wav"]
    assert [list(item.cells.values()) for item in found] == [["3"], ["4"], ["5"]]


@pytest.mark.parametrize("first", ["talk.xyz", "take1", "# 1.wav", "# take"])
def test_an_unusual_first_line_of_a_plain_list_is_a_row(first):
    write(first)
    assert paths(items(write("list.txt", f"{first}\na.wav\n"))) == [first, "a.wav"]


def test_rows_above_the_first_familiar_one_stay_below_their_header():
    found = items(write("list.csv", "clip,mos\nlost,2\n,3\na.wav,4\n"))
    assert [item.cells for item in found] == [{"mos": "2"}, {"mos": "3"}, {"mos": "4"}]


def test_a_hash_in_another_column_is_no_comment():
    found = items(write("list.csv", "#,path\n# 1,a.wav\n#2,b.wav\n"))
    assert [item.cells["#"] for item in found] == ["# 1", "#2"]


@pytest.mark.parametrize(
    ("name", "content", "skipped"),
    [
        (
            "l.csv",
            "My test\npath,mos\n# b.wav,2\na.wav,3\npath,mos\n# ok, then\nMean,3\n",
            [1, 3, 5, 6, 7],
        ),
        ("l.csv", "My test,\n,\na.wav,3\n", [1]),
        ("l.csv", "sep=;\na.wav;3\n", [1]),
        ("l.csv", "clip,1,2\na.wav,3,4\n", [1]),
        ("l.txt", "My files\n# b.wav\na.wav\n#the end\n", [1, 2, 4]),
        ("l.jsonl", '// mine\n{"path": "a.wav"}\n', [1]),
    ],
)
def test_every_skipped_line_is_reported(name, content, skipped):
    found, messages = listing(write(name, content))
    assert paths(found) == ["a.wav"]
    assert [int(re.search(r"line (\d+) .* skipped", text)[1]) for text in messages] == skipped


def test_many_skipped_lines_share_one_message():
    _, messages = listing(write("list.txt", "a.wav\n" + "# no\n" * 13))
    assert messages[10:] == ["list.txt: 3 more lines are skipped likewise: 12, 13, 14."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", "path,mos\na.wav,3\nx.wav,3,5\nb.wav,4\n", "line 3 has 3 cells under 2"),
        (
            "l.jsonl",
            '{"path": "a.wav"}\n{"path": \n{"path": "b.wav"}\n',
            "line 2 is not valid JSON",
        ),
        ("l.jsonl", '{"path": "a.wav"}\n[1]\n{"path": "b.wav"}\n', "entry 2 is not a JSON object"),
        ("l.jsonl", '{"path": "a.wav"}\n' + "[" * 900 + '\n{"path": "b.wav"}', "line 2 is not"),
        ("l.txt", "a.wav\n" + "x" * 3000 + "\nb.wav\n", "line 2 is longer than the limit of 1,000"),
    ],
    ids=range(5),
)
def test_a_damaged_line_gets_an_error_and_the_rest_go_on(monkeypatch, name, content, message):
    monkeypatch.setattr("speechzoo.tables.cells.MAX_LINE_CHARACTERS", 1000)
    found = items(write(name, content))
    assert paths(found) == ["a.wav", "", "b.wav"]
    assert message in found[1].error


def test_a_damaged_first_line_of_json_does_not_hide_the_format():
    found = items(write("l.jsonl", 'th": "x.wav"}\n{"path": "a.wav"}\n'))
    assert [(item.path, bool(item.error)) for item in found] == [("", True), ("a.wav", False)]


def test_an_endless_line_ends_the_reading(monkeypatch):
    monkeypatch.setattr("speechzoo.tables.cells.MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        items(write("list.txt.gz", gzip.compress(b"x" * 100_000)))


@pytest.mark.parametrize("count", [100, 5000])
def test_a_compressed_list_is_read_up_to_its_damage(count):
    names = [f"{index * 7919}.wav" for index in range(count)]
    data = gzip.compress("".join(f'{{"path": "{name}"}}\n' for name in names).encode())
    *read, last = items(write("list.jsonl.gz", data[: len(data) * 3 // 4]))
    assert len(read) > count // 2
    assert paths(read) == names[: len(read)]
    assert "list.jsonl.gz is truncated" in last.error


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text('a "#,\t', max_size=5), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
)
def test_whatever_is_typed_beside_a_path_each_line_keeps_its_row(notes, delimiter):
    lines = [f"{index}.wav{delimiter}{note}\n" for index, note in enumerate(notes)]
    content = f"path{delimiter}note\nfirst.wav{delimiter}x\n" + "".join(lines)
    found, _ = listing(write("list.csv", content))
    assert len(found) == 1 + len(notes)


def test_columns_parted_by_spaces():
    found = items(write("list.txt", "a.wav   3.5\nb.wav 4\n"))
    assert [(item.path, item.cells["column_2"]) for item in found] == [
        ("a.wav", "3.5"),
        ("b.wav", "4"),
    ]


def test_a_folder_gives_every_kind_of_recording():
    video = ffmpeg_encoded(speech(), 16000, "mpegts", "mp2")
    taken = {"a.MOV": b"", "b.mkv": b"", "c": clip(0), "d.dat": clip(0, "FLAC"), "e.ts": video}
    for name, content in (taken | {"code.ts": b"let a", "notes": b"hello", "x.txt": b""}).items():
        write(f"in/{name}", content)
    os.mkfifo("in/pipe")
    Path("in/loop").symlink_to("loop")
    assert paths(items("in")) == [f"in/{name}" for name in taken]


@pytest.mark.parametrize("name", [".take.wav", "take.wav.part"])
def test_what_a_folder_leaves_out_is_named(name):
    write("in/a.wav")
    write(f"in/{name}", clip(0))
    found, [message] = listing("in")
    assert paths(found) == ["in/a.wav"]
    assert f"in/{name}" in message


def test_audio_that_cannot_be_read_is_an_error_until_it_is_converted():
    write("in/take.pcm", bytes(100))
    assert "in/take.pcm is audio that we cannot read" in items("in")[0].error
    write("in/take.wav")
    assert paths(items("in")) == ["in/take.wav"]


def test_archives_beside_audio_give_what_was_not_unpacked():
    write("in/a.wav", clip(0))
    write("in/all.tar", archive({"a.wav": clip(0), "new/a.wav": clip(1), "b.wav": clip(2)}))
    write("in/code.tar", archive({"run.py": b""}))
    write_parquet("in/metadata.parquet", file_name=["a.wav"])
    write_parquet("in/x.parquet", audio=[{"bytes": clip(n), "path": "a.wav"} for n in (0, 1)])
    in_archives = ["in/all.tar/new/a.wav", "in/all.tar/b.wav", "in/x.parquet/1"]
    assert paths(items("in")) == ["in/a.wav", *in_archives]


def test_a_stray_tab_does_not_make_titles_of_the_rows_above():
    found = items(write("l.csv", "clip,mos\na.wav,3\nb.wav,4\nc.wav\t,5\n"))
    assert paths(found) == ["a.wav", "b.wav", "c.wav"]


def test_a_first_row_whose_file_is_missing_is_no_header():
    assert paths(items(write("l.csv", "lost,2\na.wav,3\n"))) == ["lost", "a.wav"]


@settings(
    max_examples=100, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.text("'=+-@1a ./", min_size=1, max_size=4).filter(lambda text: text == text.strip()))
def test_our_guard_against_formulas_is_undone_in_our_results_alone(text):
    row = {"path": "=a.wav", "=note": text, "model": "m", "error": None}
    table = Csv([Column(name, path=name == "path") for name in row])
    [item] = items(write("ours.csv", table.header() + table.render([row])))
    assert (item.path, item.cells["=note"]) == ("=a.wav", text)
    assert items(write("theirs.csv", f"path,note\na.wav,{text}\n"))[0].cells["note"] == text


def test_an_items_stamp_follows_its_file():
    [item] = items(write("a.wav", clip(0)))
    before = item.stamp()
    write("a.wav", clip(0, seconds=2))
    assert "" != item.stamp() != before
    assert items("absent.wav")[0].stamp() == items("-")[0].stamp() == ""
