import json

import pytest

from speechzoo.tasks.resolver import ModelLoader
from speechzoo.tasks.stanza import rows as command
from tests.stanza import corpus

pytestmark = pytest.mark.slow

TEXT = corpus.prose(12, seed=7) + "\nThe café’s naïve cat.\n"
CONLLU = """\
# sent_id = a-1
# text = She's in New York
1-2	She's	_	_	_	_	_	_	_	Note=range
1	She	old	X	old	Old=Yes	3	nsubj	3:nsubj	_
2	's	old	X	old	Old=Yes	3	cop	3:cop	_
2.1	gone	go	VERB	_	_	_	_	3:dep	_
3	in	old	ADJ	old	Old=Yes	0	root	0:root	start_char=6|end_char=8
4	New York	old	X	old	Old=Yes	3	obl	3:obl	SpaceAfter=No

1	reads	old	ADJ	old	Old=Yes	0	root	_	_

"""


def rows(conllu):
    return [line.split("\t") for line in conllu.splitlines() if line[:1].isdigit()]


def test_standard_input_to_standard_output_in_any_locale(cli, bundle, model, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = cli("annotate", "--model", bundle, input=TEXT.encode())
    assert (result.returncode, result.stdout.decode()) == (0, model.annotate(TEXT).to_conllu())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("content", [TEXT, CONLLU], ids=["text", "conllu"])
def test_files_as_windows_saves_them(annotate, content, encoding):
    clean = annotate(a=content)
    assert clean[0] == 0 and annotate(a=content.replace("\n", "\r\n").encode(encoding)) == clean


def test_another_encoding_is_named(annotate):
    status, output, message = annotate(a=TEXT.encode("cp1252"))
    assert (status, output) == annotate(a=TEXT)[:2] and "read as cp1252" in message
    assert annotate("--encoding", "cp1252", a=TEXT.encode("cp1252")) == annotate(a=TEXT)


def test_conllu_keeps_all_that_is_not_predicted(annotate, model):
    _, output, _ = annotate(a=CONLLU)
    words = iter(model.tag([["She", "'s", "in", "New York"], ["reads"]]).words)
    assert output.splitlines()[:2] == CONLLU.splitlines()[:2]
    for before, after in zip(rows(CONLLU), rows(output), strict=True):
        if before[0].isdigit():
            word = next(words)
            before[2:6] = word.lemma, word.upos, word.xpos or "_", after[5]
            assert set(after[5].split("|")) == set((word.feats or "_").split("|"))
        assert after == before


def test_without_a_tagger_lemmas_come_from_the_files_tags(
    annotate, eager, random_models, monkeypatch
):
    lemmatizer = eager(f"checkpoint={random_models}", "model.processors=lemma")
    monkeypatch.setattr(ModelLoader, "load", lambda *_: lemmatizer)
    assert rows(annotate(a=CONLLU)[1])[-1][1:6] == ["reads", "reading", "ADJ", "old", "Old=Yes"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\tcop\t", " cop ", "line 5: CoNLL-U has 10 columns"),
        ("\n\n1\treads", "\n1\treads", "line 9: found the id 1 where word 5 should be"),
        ("2.1", "x", "line 6: 'x' is not a CoNLL-U id"),
    ],
)
def test_broken_conllu_names_its_line(annotate, old, new, message):
    status, _, error = annotate(a=CONLLU.replace(old, new))
    assert status == 1 and message in error


def test_lines_of_tokens_whatever_the_block_size(annotate, monkeypatch):
    lines = "she's  a\tcat .\n\nit reads\nok"
    _, output, _ = annotate("--from", "tokens", a=lines)
    assert [row[1] for row in rows(output)] == lines.split()
    assert rows(output)[-1][9] == "start_char=23|end_char=25"
    monkeypatch.setattr(command, "_BLOCK_WORDS", 1)
    for size in (3, 15, 16):
        monkeypatch.setattr(command, "_READ_SIZE", size)
        assert annotate("--from", "tokens", a=lines)[1] == output


def test_json_lines_follow_the_outputs_name(annotate, model, tmp_path):
    assert annotate("-o", "out.jsonl", "--quiet", a=TEXT, b=CONLLU) == (0, "", "")
    *ours, first, _ = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    assert ours == [{"file": "a", **s.to_dict()} for s in model.annotate(TEXT).sentences]
    assert (first["file"], first["index"], first["text"]) == ("b", len(ours), "She's in New York")
    assert [word["deprel"] for word in first["tokens"][0]["words"]] == ["nsubj", "cop"]
    assert first["tokens"][1]["start_char"] == 6


def test_one_bad_input_does_not_stop_the_rest(annotate):
    status, output, message = annotate(
        a="one", b=b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n", c="two"
    )
    assert status == 1 and message.startswith("error: b is not plain text")
    comments = [line for line in output.splitlines() if line.startswith(("# new", "# sent"))]
    assert comments == ["# newdoc id = a", "# sent_id = 0", "# newdoc id = c", "# sent_id = 1"]


def test_an_existing_output_survives_refusal_and_failure(annotate, tmp_path):
    (tmp_path / "out").write_text("earlier")
    assert annotate("-o", "out", a=TEXT)[0] == 2
    assert annotate("-o", "out", "--overwrite", "missing", a=TEXT)[0] == 1
    assert (tmp_path / "out").read_text() == "earlier"
    assert annotate("-o", "new", "missing")[0] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "out"]


def test_an_input_is_never_the_output(annotate, tmp_path):
    status, _, message = annotate("-o", "t.conllu", "--overwrite", **{"t.conllu": CONLLU})
    assert status == 2 and "also an input" in message
    assert (tmp_path / "t.conllu").read_bytes() == CONLLU.encode()


@pytest.mark.parametrize("name", ["out.conllu", "out.jsonl"])
def test_a_resumed_run_numbers_on_from_the_earlier_one(annotate, tmp_path, name):
    annotate("-o", name, a="One cat.", b="It reads.")
    status, _, message = annotate("a", "b", "c", "-o", name, "--resume")
    assert status == 1 and "after 2 done before" in message
    (tmp_path / "c").write_text("The end.")
    assert annotate("a", "b", "c", "-o", name, "--resume")[0] == 0
    whole = annotate("a", "b", "c", "-f", name.removeprefix("out."))[1]
    assert (tmp_path / name).read_text("utf-8") == whole


@pytest.mark.parametrize("flag", ["--tokenize-no-ssplit", "--no-ssplit"])
def test_no_ssplit(annotate, model, flag):
    status, output, _ = annotate(flag, a=TEXT)
    assert (status, output) == (0, model.annotate(TEXT, tokenize_no_ssplit=True).to_conllu())
    assert output != model.annotate(TEXT).to_conllu()
