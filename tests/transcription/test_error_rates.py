import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.tasks.transcription.error_rates import ErrorCounts, count_errors, normalise

sentences = st.lists(st.sampled_from(["a", "an", "the", "cat", "cart", "it's"]), max_size=8).map(
    " ".join
)


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Printing, in the only SENSE.", "printing in the only sense"),
        ("I’m ‘Abbie’ -- the dogs' well-known friend", "i'm abbie the dogs well known friend"),
        ("'quoted,' she said", "quoted she said"),
        ("\ufeffone\xa0two\tthree\r\n", "one two three"),
        ("Cafe\u0301 STRASSE Straße", "café strasse strasse"),
        ("ＡＢ１ ﬁn hy\xadphen", "ab1 fin hyphen"),
        ("«Да», — 真っ昼間。", "да 真っ昼間"),
        ("नमस्ते।", "नमस्ते"),
        ("2 + 2", "2 + 2"),
        ("...", ""),
    ],
)
def test_normalisation(text, normal):
    assert normalise(text) == normal


def test_a_substitution_a_deletion_and_an_insertion():
    counts = count_errors("The cat sat on the mat.", "THE HAT SAT THE MAT DOWN")
    assert counts == ErrorCounts(word_errors=3, words=6, character_errors=9, characters=22)
    assert counts.wer == 0.5


def test_an_empty_reference_has_errors_but_no_rate():
    counts = count_errors("", "uh huh")
    assert (counts.word_errors, counts.wer, counts.cer) == (2, None, None)


@given(st.lists(st.tuples(sentences.filter(bool), sentences), min_size=1, max_size=4))
def test_totals_are_jiwers(pairs):
    total = sum((count_errors(*pair) for pair in pairs), ErrorCounts())
    references, hypotheses = map(list, zip(*pairs, strict=True))
    assert total.wer == pytest.approx(jiwer.wer(references, hypotheses))
    assert total.cer == pytest.approx(jiwer.cer(references, hypotheses))
