import json
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from speechzoo import InputError

pytestmark = pytest.mark.slow


def test_tag_keeps_the_words_and_numbers_them(model):
    document = model.tag([["New York", "reads"], ("_",)])
    assert document.text == "New York reads _"
    assert [(w.id, w.text, w.start_char, w.end_char) for w in document.words] == [
        (1, "New York", 0, 8),
        (2, "reads", 9, 14),
        (1, "_", 15, 16),
    ]
    assert json.loads(json.dumps(document.to_dict()))["sentences"][1]["index"] == 1


def test_given_tags_replace_the_tagger_and_choose_the_lemma(model):
    assert model.lemmatize(["reads", "reads"], ["ADJ", None]) == ["reading", "read"]
    (word,) = model.tag([["reads"]], upos=[["ADJ"]]).words
    assert (word.upos, word.xpos, word.lemma) == ("ADJ", None, "reading")


def test_nothing_in_gives_nothing_out(model):
    assert model.annotate([]) == model.tag([]).sentences == model.lemmatize([], []) == []


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("annotate", [b"text"], "Decode it first"),
        ("annotate", [None], "must be a string, not NoneType"),
        ("annotate", [Path("a.txt")], "Pass the text itself"),
        ("annotate", [["a", float("nan")]], "Text 2 must be a string, not float"),
        ("tag", ["a b"], "sentences must be a list"),
        ("tag", [["a", "b"]], "Sentence 1 must be a list, not str 'a'"),
        ("tag", [[["a"], []]], "Sentence 2 has no words"),
        ("tag", [[["a", ""]]], "as word 2"),
        ("tag", [[["a\tb"]]], "no tab or line break"),
        ("tag", [[["a"]], [["X"], ["X"]]], "2 lists for 1 sentences"),
        ("lemmatize", ["cats", "NOUN"], "words must be a list"),
        ("lemmatize", [["a", "b"], ["X"]], "1 tags for 2 words"),
        ("lemmatize", [["a"], [3]], "A tag is a string"),
    ],
)
def test_bad_arguments_are_named(model, method, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        getattr(model, method)(*arguments)


def test_a_narrowed_bundle_does_what_it_can_and_names_what_it_lacks(eager, random_models, model):
    tagger = eager(f"checkpoint={random_models}", "model.processors=pos")
    assert (tagger.processors, tagger.columns) == (("pos",), ("upos", "xpos", "feats"))
    assert tagger.tag([["a", "cat"]]).words[1].xpos == model.tag([["a", "cat"]]).words[1].xpos
    with pytest.raises(InputError, match="no tokenize processor, only pos"):
        tagger.annotate("a cat")
    with pytest.raises(InputError, match="no lemma processor"):
        tagger.lemmatize(["a"], ["X"])

    untagged = eager(f"checkpoint={random_models}", "model.processors=[tokenize,lemma]")
    assert untagged.processors == ("tokenize", "mwt", "lemma")
    assert {word.lemma for word in untagged.annotate("She reads.").words} == {None}
    with pytest.raises(InputError, match="Give UPOS tags"):
        untagged.tag([["reads"]])


def test_each_lstm_is_one_node_with_lengths_and_decoding_is_one_loop(bundle):
    def nodes(name, kind):
        return [n for n in onnx.load(bundle / f"{name}.onnx").graph.node if n.op_type == kind]

    layers = {"tokenizer": 2, "mwt_classifier": 1, "spelling": 1, "tagger": 2, "lemma_encoder": 1}
    for name, count in layers.items():
        assert [bool(node.input[4]) for node in nodes(name, "LSTM")] == [True] * count
    assert len(nodes("lemma_decoder", "Loop")) == 1


def test_annotating_imports_neither_torch_nor_stanza(bundle):
    program = (
        "import sys, speechzoo; speechzoo.load(sys.argv[1]).annotate('She reads zorbs.');"
        "print({'torch', 'stanza', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, bundle], text=True) == "set()\n"


def test_fp16_halves_the_weights_within_its_tolerances(export, random_models, bundle):
    half = export(
        "model=stanza", f"checkpoint={random_models}", "model.processors=pos", "precision=fp16"
    )
    assert json.loads((half / "report.json").read_text())["evidence"] == "original"

    def weights(folder):
        return sum(t.ByteSize() for t in onnx.load(folder / "tag_heads.onnx").graph.initializer)

    assert weights(half) < 0.55 * weights(bundle)
