import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.tasks.transcription.error_rates import ErrorCounts, count_errors, normalise

sentences = st.lists(st.sampled_from(["a", "an", "the", "cat", "cart", "its"]), max_size=8).map(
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
        ("«Да», — 真っ昼間。", "да真っ昼間"),
        ("नमस्ते।", "नमस्ते"),
        ("2 + 2", "2 + 2"),
        ("...", ""),
    ],
)
def test_normalisation(text, normal):
    assert normalise(text) == normal


@pytest.mark.parametrize(
    ("reference", "hypothesis", "language"),
    [
        ("in eighteen thirteen", "In 1813.", None),
        ("HELLO <COMMA> WORLD<PERIOD>", "Hello, world.", None),
        ("[noise] it is mister smith's colour [long pause]", "It’s Mr. Smith’s color!", "en"),
        ("twenty five dollars um for a café", "$25 for a cafe.", "en"),
        ("<unk> um zwölf [Geräusch]", "Um zwölf.", None),
        ("真っ昼間なのにキャンプ", "真っ昼間なのに、 キャンプ。", "ja"),
    ],
)
def test_a_perfect_transcript_has_no_errors(reference, hypothesis, language):
    counts = count_errors(reference, hypothesis, language)
    assert (counts.wer, counts.cer) == (0, 0)


def test_the_english_rules_are_kept_from_other_languages():
    assert count_errors("um acht", "acht", "de").wer == 0.5
    assert count_errors("schön", "schon").wer == count_errors("किताब", "कताब").wer == 1


def test_without_spaces_each_character_is_a_word():
    assert count_errors("電柱に電球", "電中に電球").wer == 0.2


def test_a_substitution_a_deletion_and_an_insertion():
    counts = count_errors("The cat sat on the mat.", "THE HAT SAT THE MAT DOWN")
    assert counts == ErrorCounts(word_errors=3, words=6, character_errors=9, characters=22)
    assert counts.wer == 0.5


def test_an_empty_reference_has_errors_but_no_rate():
    counts = count_errors("", "oh no", "de")
    assert (counts.word_errors, counts.wer, counts.cer) == (2, None, None)


@given(st.lists(st.tuples(sentences.filter(bool), sentences), min_size=1, max_size=4))
def test_totals_are_jiwers(pairs):
    total = sum((count_errors(*pair) for pair in pairs), ErrorCounts())
    references, hypotheses = map(list, zip(*pairs, strict=True))
    assert total.wer == pytest.approx(jiwer.wer(references, hypotheses))
    assert total.cer == pytest.approx(jiwer.cer(references, hypotheses))
