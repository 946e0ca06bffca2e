"""`annotate --text-column`: each row of a table is a text of its own."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

TEXTS = {"007": "She reads, he writes. They didn't", "b 2": 'the "cat" sat'}
CSV = 'id,text\n007,"She reads, he writes. They didn\'t"\nempty,\nb 2,"the ""cat"" sat"\n'
FORMS = {
    "a.csv": CSV,
    "excel.csv": ("Export of May\n\n" + CSV.replace("id,text", "ID,Text")).encode("utf-16"),
    "a.tsv": "text\tid\r\n" + "".join(f"{text}\t{name}\r\n" for name, text in TEXTS.items()),
    "a.jsonl": "".join(
        json.dumps({"path": "a.wav", "id": name, "text": text}) + "\n"
        for name, text in (TEXTS | {"failed": None}).items()
    ),
    "a.json": json.dumps({name: {"text": text} for name, text in TEXTS.items()}, indent=1),
}


def without_numbers(conllu):
    return re.sub(r"# sent_id = \d+\n", "", conllu)


@pytest.mark.parametrize("name", FORMS)
def test_rows_are_tagged_alone_and_keep_their_ids(annotate, model, name):
    status, out, _ = annotate("--text-column", "text", **{name: FORMS[name]})
    each = [f"# newdoc id = {key}\n{model.annotate(x).to_conllu()}" for key, x in TEXTS.items()]
    assert (status, without_numbers(out)) == (0, without_numbers("".join(each)))
    numbers = re.findall(r"# sent_id = (\d+)", out)
    assert numbers == list(map(str, range(len(numbers))))


@pytest.mark.parametrize(
    ("table", "options", "ids"),
    [
        ("path,text,model,error\na.wav,Hi,m,\nb.wav,,m,cut\nc.wav,Go,m,\n", [], ["a.wav", "c.wav"]),
        ("path,start,end,text\na.wav,0,1.5,Hi\na.wav,2,3,Go\n", [], ["a.wav:0:1.5", "a.wav:2:3"]),
        (json.dumps({"path": "a.wav", "text": "Hi", "words": [{}]}, indent=2), [], ["a.wav"]),
        ("who,text\nAda,Hi\nBo,Go\n", [], ["line 2", "line 3"]),
        ("who,text\nAda,Hi\nBo,Go\n", ["--id-column", "Who"], ["Ada", "Bo"]),
        ("text\n# 1 fan\nMean\n", [], ["line 2", "line 3"]),
        ("text\nHi\nGo\n", [], ["line 2", "line 3"]),
        ("text,id\n# 1 fan,a\nTotal,b\n", [], ["a", "b"]),
    ],
)
def test_a_rows_id(annotate, table, options, ids):
    _, out, _ = annotate("--text-column", "text", "--format", "jsonl", *options, **{"t.csv": table})
    assert list(dict.fromkeys(json.loads(line)["id"] for line in out.splitlines())) == ids


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
@pytest.mark.parametrize("suffix", ["", ".txt"])
def test_a_table_without_the_option_is_an_error_that_names_it(annotate, name, suffix):
    files = {name + suffix: FORMS[name]}
    status, out, err = annotate(**files)
    assert (status, out) == (1, "")
    assert f"{name}{suffix} is a table. Name the column to tag with --text-column" in err
    assert annotate("--from", "text", **files)[0] == 0


@pytest.mark.parametrize("between", [" ", "\n"])
def test_a_calls_turns_are_tagged_apart_and_without_their_labels(annotate, between):
    cell = f"[channel 0] the cat{between}[channel 1] she didn't"
    files = {"call.csv": f'path,text\ncall.wav,"{cell}"\n'}
    _, out, _ = annotate("--text-column", "text", "--format", "jsonl", **files)
    said = {0: "", 1: ""}
    for sentence in map(json.loads, out.splitlines()):
        for token in sentence["tokens"]:
            assert cell[token["start_char"] : token["end_char"]] == token["text"]
            said[sentence["channel"]] += token["text"]
    assert said == {0: "thecat", 1: "shedidn't"}

    _, out, _ = annotate("--text-column", "text", **files)
    assert re.findall("newdoc id = (.*)", out) == ["call.wav"]
    assert set(re.findall("# channel = (.*)", out)) == {"0", "1"}


def test_nor_are_the_labels_in_a_calls_text_file(annotate):
    text = "[channel 0] the cat\n[channel 1] she didn't\n"
    _, out, _ = annotate("--format", "jsonl", call=text)
    said = {0: "", 1: ""}
    for sentence in map(json.loads, out.splitlines()):
        for token in sentence["tokens"]:
            said[sentence["channel"]] += text[token["start_char"] : token["end_char"]]
    assert said == {0: "thecat", 1: "shedidn't"}
    assert "# channel = " not in annotate("--from", "text", call=text)[1]


@pytest.mark.parametrize(
    "start", ["1\n00:00:00,000 --> 00:00:01,890", "WEBVTT\n\n00:00.000 --> 00:01.890"]
)
def test_the_times_of_subtitles_are_not_tagged(annotate, start):
    status, out, err = annotate(talk=f"{start}\nHello\n")
    assert (status, out) == (1, "")
    assert "holds subtitles" in err and "--from text" in err


def test_nor_are_the_paths_before_the_transcripts_of_many_files(annotate):
    status, out, err = annotate(all="a.wav\t[channel 0] Hi [channel 1] Hello\nb.wav\tYes\n")
    assert (status, out) == (1, "")
    assert "is a table" in err


def test_prose_with_commas_is_no_table(annotate):
    assert annotate(a="Well, text, id, and so on\nyes,no\n")[0] == 0


def test_a_wrong_column_lists_the_right_ones(annotate):
    status, _, err = annotate("--text-column", "words", **{"a.csv": CSV})
    assert status == 1
    assert "a.csv has no column 'words'. Its columns are: id, text." in err
    assert "has no heading 'words'" in annotate("--text-column", "words", **{"b.csv": "id\n7\n"})[2]


def test_a_damaged_row_is_named_and_loses_no_other(annotate):
    table = "id,text\na,One\nb,Two, unquoted\nc,Three\n"
    status, out, err = annotate("--text-column", "text", **{"a.csv": table})
    assert (status, re.findall("newdoc id = (.*)", out)) == (1, ["a", "c"])
    assert "a.csv, line 3" in err
