import csv
import io
import json
import sqlite3
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError, SpeechZooWarning
from speechzoo.notices import collect_warnings
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Numeral
from speechzoo.tables.lists import ListOptions

PATHS = ["clips/a.wav", "clips/café b.wav"]
CLEAN = "id,path,mos\n007,clips/a.wav,3.5\n008,clips/café b.wav,4.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("3.5", "3,5").replace("4.25", "4,25")


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(*PATHS)


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def items(*arguments, **options):
    with Inputs() as inputs:
        inputs.add_arguments(arguments, ListOptions(**options))
        return list(inputs)


def listed(content, name="list.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return items(name, **options)


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": SEMICOLONS.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Listening test, May\n\n" + SEMICOLONS,
    "padded title": "Listening test;;\n;;\n" + SEMICOLONS,
    "title that could be a column": "Audio,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + SEMICOLONS,
    "comments": "# made today\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n \n"),
    "case and spaces": CLEAN.replace("id,path,mos", " ID , File Path\u00a0, MOS "),
    "unfamiliar column": CLEAN.replace("path", "Aufnahme"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "joined files": CLEAN.replace("008", "id,path,mos\n008"),
    "no header": CLEAN.partition("\n")[2],
    "Windows-1252": CLEAN.encode("cp1252"),
    "header as NumPy writes it": "# " + CLEAN,
    "Markdown fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.filterwarnings("ignore::speechzoo.errors.SpeechZooWarning")
@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(name):
    found = listed(SAVED[name])
    assert [item.path for item in found] == PATHS
    assert [list(item.cells.values()) for item in found] == [["007", "3.5"], ["008", "4.25"]]
    assert [isinstance(cell, Numeral) for cell in found[0].cells.values()] == [False, True]


@pytest.mark.filterwarnings("ignore:.*taken for a comment")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", "clips/a.wav\nclips/café b.wav"),
        ("list.txt", '# mine\r\n\r\n clips\\a.wav \r\n"clips\\café b.wav"\r\n'),
        ("list.txt", "path\n./clips/a.wav\nclips/café b.wav\n"),
        ("list.csv", "clips/a.wav\nclips/café b.wav\n"),
        ("list.JSONL", "".join(json.dumps({"audio_filepath": p}) + "\n\n" for p in PATHS)),
        ("list.json", json.dumps(PATHS)),
        ("list.json", json.dumps([{"path": path} for path in PATHS], indent=2)),
    ],
)
def test_lists_of_paths_alone(name, content):
    assert [(item.path, item.cells) for item in listed(content, name)] == [(p, {}) for p in PATHS]


@pytest.mark.parametrize("name", ["list.csv", "list.txt"])
def test_an_unfamiliar_heading_is_skipped_aloud(name):
    with pytest.warns(SpeechZooWarning, match="is taken for a heading"):
        found = listed("My files\n\nAufnahme\n" + "\n".join(PATHS), name)
    assert [item.path for item in found] == PATHS


def test_a_plain_list_keeps_commas_and_hashes():
    paths = ["Smith, J/a.wav", "Jones, K/b.wav", "#1, again.wav"]
    assert [item.path for item in listed("\n".join(paths), "list.txt")] == paths


def test_tsv_with_stray_quotes_loses_no_row():
    found = listed('path\tsentence\nclips/a.wav\t"Go, he said\nb.wav\tand left"\n', "list.tsv")
    assert [item.cells["sentence"] for item in found] == ['"Go, he said', 'and left"']


def test_a_closing_total_is_left_out_aloud():
    with pytest.warns(SpeechZooWarning, match="line 4 .* seems to sum up"):
        assert len(listed(CLEAN + "Total,,7.75\n")) == 2
    assert len(listed(CLEAN + "mean,clips/a.wav,3\n")) == 3


def test_a_row_without_a_path_keeps_its_place():
    assert [item.error for item in listed("path,n\n,1\nclips/a.wav,2\n")] == [
        "list.csv, line 2 names no file.",
        None,
    ]


@pytest.mark.parametrize(("delimiter", "value"), [(";", "1,234"), (",", "1,2")])
def test_a_comma_that_may_not_be_decimal_is_left_as_text(delimiter, value):
    [item] = listed(f'path{delimiter}n\nclips/a.wav{delimiter}"{value}"\n')
    assert (item.cells["n"], type(item.cells["n"])) == (value, str)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("clean,noisy\na.wav,b.wav\n", "ambiguous which column.*clean or noisy.*`column`"),
        ("path,Path\na.wav,b.wav\n", "ambiguous"),
        ("path,mos\na.wav,3,5\n", "line 2 has 3 cells under 2 column names.*decimal comma"),
        ("id,mos\n1,3\n", "No column.*`column`: id, mos"),
        ("path,mos\n", "lists no files"),
        ("\n\n", "is empty"),
        ('[{"path": "a.wav"},\n{"path": \n', "line 3 is not valid JSON"),
    ],
)
def test_ambiguities_are_named(content, message):
    with pytest.raises(InputError, match=message):
        listed(content)


def test_choosing_the_column():
    content = "filename_deg,filepath_deg,filepath_ref\na.wav,deg/a.wav,ref/a.wav\n"
    assert listed(content)[0].path == "deg/a.wav"
    assert listed(content, column="FilePath_Ref")[0].path == "ref/a.wav"
    with pytest.raises(InputError, match=r"no column 'x'\. Its columns are: filename_deg, "):
        listed(content, column="x")


def test_where_relative_paths_start():
    touch("meta/own.wav")
    assert listed("own.wav\nlost.wav", "meta/list.txt")[1].path == "meta/lost.wav"
    assert listed("clips/a.wav", "meta/list.txt")[0].path == "clips/a.wav"
    touch("own.wav")
    with pytest.raises(InputError, match=r"both meta/own\.wav and \./own\.wav exist.*`data_dir`"):
        listed("own.wav", "meta/list.txt")
    assert items("meta/list.txt", data_dir=Path("meta"))[0].path == "meta/own.wav"


def test_folders_are_sorted_recursive_and_free_of_clutter():
    audio = ["d/A.WAV", "d/a/z.Flac", "d/b.mp3", "d/c.wav/inner.ogg"]
    touch(*reversed(audio), "d/._b.mp3", "d/.cache/x.wav", "d/__MACOSX/b.mp3", "d/notes.txt")
    Path("d/a/loop").symlink_to("..")
    assert [item.path for item in items("d/")] == audio
    Path("empty").mkdir()
    with pytest.raises(InputError, match="empty holds no audio files"):
        items("empty")


def test_audio_with_the_extension_of_a_list():
    assert [item.path for item in listed(b"RIFF\0\0\0\0WAVEfmt ", "clip.txt")] == ["clip.txt"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(
        st.text('ab ,;|\t"\né#', max_size=8).map(lambda t: f"x{t}y"), min_size=1, max_size=4
    ),
    delimiter=st.sampled_from(",;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(notes, delimiter, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerows([("note", "path"), *((note, "clips/a.wav") for note in notes)])
    assert [item.cells for item in listed(text.getvalue())] == [{"note": note} for note in notes]


@pytest.mark.filterwarnings("ignore:.*taken for a title")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.csv", "{0},hello,wav\n{1},there,wav\n"),
        ("list.csv", "name,type\n{0},audio\n{1},audio\n"),
        ("list.tsv", "{0}\tyes\n{1}\tfile\n"),
        ("list.txt", "{0}|Hello there|x\n{1}|the sound, file, and more|y\n"),
        ("list.tsv", '{0}\t"Hi, he said\n{1}\t"yes"\n'),
        ("list.csv", "path,deg\n{0},30\n{1},-60\n"),
        ("list.csv", "Takes of talk.wav\npath,mos\n{0},3\n{1},4\n"),
        ("list.csv", 'path,note\n{0},"two, or\nthree, lines"\n{1},one\n'),
    ],
)
def test_no_row_is_lost_to_a_value_that_looks_like_structure(name, content):
    assert [item.path for item in listed(content.format(*PATHS), name)] == PATHS


@pytest.mark.parametrize("closing", ['"yes"', 'he went on."', "fine"])
def test_a_stray_quotation_mark_does_not_swallow_rows(closing):
    with collect_warnings() as messages:
        found = listed(f'path,text\n{PATHS[0]},"Hi he said\n{PATHS[1]},{closing}\n')
    assert [item.path for item in found] == PATHS
    assert found[0].cells == {"text": '"Hi he said'}
    assert "line 2: a stray quotation mark" in messages[0]


def test_thousands_beside_decimal_commas_stay_text():
    cells = [item.cells["n"] for item in listed(f"path;n\n{PATHS[0]};1.234\n{PATHS[1]};2,5\n")]
    assert cells == ["1.234", "2,5"]
    assert not isinstance(cells[0], Numeral)


def test_an_empty_array_and_a_missing_data_folder_are_refused():
    with pytest.raises(InputError, match="lists no files"):
        listed("[]", "list.json")
    with pytest.raises(InputError, match="absent is not a folder"):
        listed(CLEAN, data_dir=Path("absent"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data-dir", "clips"], "--data-dir applies to a list"),
        (["--column", "path"], "--column applies to a list"),
        (["-o", PATHS[1], "-f", "csv", "--overwrite"], "cannot be written as .wav"),
    ],
)
def test_options_that_would_be_ignored_or_destroy_audio_are_refused(run, options, message):
    assert message in run("score", PATHS[0], *options, status=2).err


def test_a_full_temporary_disk_is_named(run, monkeypatch):
    monkeypatch.setattr(tempfile, "SpooledTemporaryFile", lambda _: Path("/dev/full").open("r+b"))  # noqa: SIM115
    message = run("detect", "clips", status=1).err
    assert f"kept in {tempfile.gettempdir()}: No space left on device" in message
    assert "TMPDIR" in message


def test_a_kaldi_folder_that_fills_the_temporary_disk(run, monkeypatch):
    database = sqlite3.connect("")
    database.execute("PRAGMA max_page_count = 1")
    monkeypatch.setattr(sqlite3, "connect", lambda _: database)
    Path("wav.scp").write_text("a clips/a.wav\n")
    assert "disk is full. Name a folder" in run("detect", "wav.scp", status=1).err


def test_results_for_a_parquet_file_name_their_audio_by_its_row():
    Path("speech.csv").write_text("path,audio_path,start,end\ntrain.parquet/7,a.wav,0,1\n")
    with Inputs() as inputs:
        inputs.add_list("speech.csv", ListOptions(segments=True))
        assert [item.path for item in inputs] == ["train.parquet/7"]
