import re

from hypothesis import given
from hypothesis import strategies as st

from speechzoo.subtitles import to_srt, to_vtt
from speechzoo.tasks.transcription.transcript import Transcript, Word


def transcript(*words):
    return Transcript(" ".join(text for text, _, _ in words), [Word(*word) for word in words])


TWO_CUES = transcript(("grüß", 0.1, 0.5), ("dich", 0.5, 0.99), ("später", 3659.5, 3661.07))


def test_srt():
    assert to_srt(TWO_CUES) == (
        "1\n00:00:00,100 --> 00:00:00,990\ngrüß dich\n\n"
        "2\n01:00:59,500 --> 01:01:01,070\nspäter\n\n"
    )


def test_vtt():
    assert to_vtt(TWO_CUES) == (
        "WEBVTT\n\n00:00:00.100 --> 00:00:00.990\ngrüß dich\n\n"
        "01:00:59.500 --> 01:01:01.070\nspäter\n\n"
    )


def test_no_words_give_valid_empty_files():
    assert (to_srt(transcript()), to_vtt(transcript())) == ("", "WEBVTT\n\n")


def test_vtt_keeps_markup_as_text():
    found = to_vtt(transcript(("<unk>", 0, 1), ("-->", 1, 2), ("it's&", 2, 3)))
    assert found.endswith("\n&lt;unk&gt; --&gt; it's&amp;\n\n")


def test_a_cue_never_ends_as_it_starts():
    assert "00:00:01,000 --> 00:00:01,001" in to_srt(transcript(("a", 1, 1)))


@given(st.lists(st.tuples(st.text("ab-", min_size=1, max_size=15), st.integers(1, 9)), max_size=80))
def test_cues_are_short_and_hold_every_word(items):
    words, time = [], 0
    for text, tenths in items:
        words.append((text, time / 10, (time := time + tenths) / 10))
    found = []
    for number, cue in enumerate(to_srt(transcript(*words)).split("\n\n")[:-1], 1):
        index, span, *lines = cue.split("\n")
        clocks = re.findall(r"00:(\d\d):(\d\d),(\d{3})", span)
        start, end = (60000 * int(m) + 1000 * int(s) + int(ms) for m, s, ms in clocks)
        assert int(index) == number and 0 < end - start <= 7000
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        found += " ".join(lines).split()
    assert found == [text for text, _ in items]
