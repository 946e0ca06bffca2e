"""Raw text of every shape: whitespace, limits, batching and streaming."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import stanza
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechzoo.probes import Probe
from speechzoo.tasks.stanza import limits, task
from speechzoo_conversion.stanza.reference import Reference
from tests.stanza import builders, corpus, treebanks

pytestmark = pytest.mark.slow

PIECES = [*"aB.:'天🙂\0\x97\x85\xa0\t\x1c\u3000\u200b", " ", "  ", "\n", "\n\n", "it's", "a@b.cc"]


@pytest.fixture(scope="module", params=[False, True], ids=["spaces", "skipped newlines"])
def erratic(request, eager, tmp_path_factory):
    """A tokenizer with random weights, which cuts anywhere, even at spaces; and its original."""
    folder = tmp_path_factory.mktemp("erratic")
    tokenize = {"steps": 0, "skip_newline": request.param}
    builders.resources(folder, tokenize=tokenize, mwt={"steps": 0}, pos=None, lemma=None)
    return eager(f"checkpoint={folder}"), Reference(folder, lang="en")


@settings(max_examples=120)
@given(text=st.lists(st.sampled_from(PIECES), max_size=25).map("".join), no_ssplit=st.booleans())
@example(text="a \n b\n \nc\x97\n\n\x97\n\n d", no_ssplit=False)
def test_any_whitespace_gives_the_originals_tokens_and_offsets(erratic, text, no_ssplit):
    probe = Probe("text", "annotate", {"text": text, "tokenize_no_ssplit": no_ssplit})
    assert erratic[0].observe(probe) == erratic[1].observe(probe)


@pytest.mark.parametrize("length", [998, 999, 1000, 1001, 2000, 2001])
def test_paragraphs_around_the_window_size(erratic, length):
    text = " ".join(corpus.prose(60, seed=length).split())[: length - 1] + "a"
    probe = Probe("text", "annotate", {"text": text})
    assert erratic[0].observe(probe) == erratic[1].observe(probe)


def test_a_bom_and_crlf_in_a_string_change_only_offsets(erratic):
    text = corpus.prose(10)
    clean, saved = erratic[0].annotate([text, "\ufeff" + text.replace("\n", "\r\n")])
    assert [word.text for word in saved.words] == [word.text for word in clean.words]
    first = saved.sentences[0].tokens[0]
    assert (first.start_char, first.spaces_before) == (1, "")


def test_conllu_is_the_originals_without_its_made_up_heads(model, original):
    text = "  " + corpus.prose(30, seed=4) + "\tthe\xa0end \n"
    expected = re.sub(r"(?m)^(\d+(?:\t[^\t]*){5})\t\d+", r"\1\t_", f"{original.annotate(text):C}")
    assert "NumForm" in expected and "SpacesBefore" in expected
    assert model.annotate(text).to_conllu() == expected + "\n\n"


def test_no_ssplit_gives_the_conllu_of_stanzas_own_option(model, random_models):
    options = {"tokenize_no_ssplit": True, "download_method": None, "verbose": False}
    pipeline = stanza.Pipeline("en", str(random_models), **options)
    for text in (corpus.prose(20, seed=8), " ".join(corpus.prose(40, seed=9).split())):
        document = model.annotate(text, tokenize_no_ssplit=True)
        assert len(document.sentences) == len(corpus.paragraphs(text))
        assert len(document.sentences) < len(model.annotate(text).sentences)
        expected = treebanks.sentences(f"{pipeline(text):C}")
        assert treebanks.sentences(document.to_conllu()) == expected


def test_no_ssplit_keeps_a_paragraph_whole_across_passages(model, monkeypatch):
    text = "\n\n".join(" ".join(corpus.prose(n, seed=n).split()) for n in (8, 70, 75, 3, 60))
    whole = model.annotate(text, tokenize_no_ssplit=True)
    monkeypatch.setattr(task, "PASSAGE", max(len(each.text) for each in whole.sentences) + 10)
    assert len(whole.sentences) == 5
    assert list(model.stream(text, tokenize_no_ssplit=True)) == whole.sentences


@pytest.mark.parametrize("text", ["", " \n\n\t", "\x97", "\ufeff"])
def test_blank_text_has_no_sentences(model, text):
    document = model.annotate(text)
    assert (document.text, document.sentences, document.to_conllu()) == (text, [], "")


def test_odd_characters_survive_and_keep_conllu_lines_whole(model):
    text = "a\0b 👩‍👩‍👧 \x1b[0m \ud83d x\x85y\u2028z\x0b.\x0c"
    document = model.annotate(text)
    tokens = [token for sentence in document.sentences for token in sentence.tokens]
    assert "".join(text[t.start_char : t.end_char] + t.spaces_after for t in tokens) == text
    for line in document.to_conllu().splitlines():
        assert not line or line.startswith("#") or line.count("\t") == 9


def test_a_huge_token_keeps_its_form_and_is_read_as_the_original_reads_it(model, original):
    short, long = ("https://example.org/" + "a" * size for size in (1000, 100_000))
    words = model.annotate(f"See {long} now.").words
    (huge,) = [word for word in words if len(word.text) > 1000]
    assert huge.text == huge.lemma == long
    assert (huge.start_char, huge.end_char) == (4, 4 + len(long))

    ours, theirs = model.annotate(f"See {short} now."), original.annotate(f"See {short} now.")
    assert "<UNK>" in theirs.get("text")
    assert [[w.upos, w.xpos] for w in ours.words] == theirs.get(["upos", "xpos"])


def test_a_sentence_of_5000_words_is_tagged_as_one(model, original):
    probe = Probe("long", "tag", {"sentences": [corpus.prose(500).split()[:5000]]})
    assert model.observe(probe) == original.observe(probe)


def test_a_sentence_over_the_limit_stays_whole_and_is_tagged_in_stretches(model):
    size = limits.LONGEST_CONTEXT
    words = corpus.prose(1000).split()[: size + 7]
    (sentence,) = model.tag([words]).sentences
    parts = model.tag([words[:size], words[size:]])
    assert [word.id for word in sentence.words] == list(range(1, size + 8))
    assert [word.xpos for word in sentence.words] == [word.xpos for word in parts.words]


def test_results_do_not_depend_on_batching_or_threads(model):
    long = [" ".join(corpus.prose(count, seed=count).split()) for count in (25, 40, 70)]
    texts = ["", *corpus.paragraphs(corpus.prose(60, seed=5)), *long, " ", "ŧhe's ǯs"]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(model.annotate, texts))
    assert model.annotate(texts) == alone
    assert model.annotate(iter(texts[::-1])) == alone[::-1]
    joined = model.annotate("\n\n".join(texts))
    expected = [(word.text, word.xpos, word.lemma) for each in alone for word in each.words]
    assert [(word.text, word.xpos, word.lemma) for word in joined.words] == expected


@pytest.mark.parametrize("separator", ["\n\n", "\n", " \n \n \n"])
def test_passages_change_nothing(model, monkeypatch, separator):
    text = " " + corpus.prose(500, seed=6).replace("\n\n", separator)
    whole = model.annotate(text)
    monkeypatch.setattr(task, "PASSAGE", 5003)
    assert len(text) > 5 * task.PASSAGE
    assert model.annotate(text) == whole
    assert list(model.stream(io.StringIO(text))) == whole.sentences
    assert list(model.stream(text.splitlines(keepends=True))) == whole.sentences


@pytest.mark.parametrize(
    "text",
    [
        "and then we walked on " * 800,
        "www.example.org/" + "a" * 18_000 + " end",
        "a" + " " * 18_000 + "b",
        "\n" * 18_000 + "b" * 3000 + "." + "\x97" * 9000,
    ],
    ids=["endless sentence", "endless token", "endless gap", "blank start"],
)
def test_what_outgrows_a_passage_is_cut_and_nothing_is_lost(model, monkeypatch, text):
    monkeypatch.setattr(task, "PASSAGE", 5003)
    tokens = [token for sentence in model.stream(text) for token in sentence.tokens]
    assert all(text[token.start_char : token.end_char] == token.text for token in tokens)
    assert "".join(token.text for token in tokens).replace(" ", "") == re.sub(r"[\s\x97]", "", text)


def test_stream_reads_only_as_far_as_it_must(model, monkeypatch):
    monkeypatch.setattr(task, "PASSAGE", 5003)
    pieces = iter([corpus.prose(10)] * 1000)
    assert next(model.stream(pieces)).index == 0
    assert len(list(pieces)) > 980
