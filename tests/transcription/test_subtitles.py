import re

from hypothesis import given
from hypothesis import strategies as st

from speechzoo.subtitles import to_srt, to_vtt
from speechzoo.tasks.transcription.transcript import Transcript, Word


def transcript(*words):
    return Transcript(" ".join(word[0] for word in words), [Word(*word) for word in words])


TWO_CUES = transcript(("grüß", 0.1, 0.5), ("dich", 0.5, 0.99), ("später", 3659.5, 3661.07))


def test_srt():
    assert to_srt(TWO_CUES) == (
        "1\n00:00:00,100 --> 00:00:01,100\ngrüß dich\n\n"
        "2\n01:00:59,500 --> 01:01:01,070\nspäter\n\n"
    )


def test_vtt():
    assert to_vtt(TWO_CUES) == (
        "WEBVTT\n\n00:00:00.100 --> 00:00:01.100\ngrüß dich\n\n"
        "01:00:59.500 --> 01:01:01.070\nspäter\n\n"
    )


def test_no_words_give_valid_empty_files():
    assert (to_srt(transcript()), to_vtt(transcript())) == ("", "WEBVTT\n\n")


def test_vtt_keeps_markup_as_text():
    found = to_vtt(transcript(("<unk>", 0, 1), ("-->", 1, 2), ("it's&", 2, 3)))
    assert found.endswith("\n&lt;unk&gt; --&gt; it's&amp;\n\n")


def spans(*words):
    return re.findall(r"00:00:(\S+) --> 00:00:(\S+)", to_srt(transcript(*words)))


def test_a_short_cue_lasts_a_second():
    assert spans(("a", 1, 1), ("b", 5, 5.22)) == [("01,000", "02,000"), ("05,000", "06,000")]


def test_it_comes_earlier_if_the_next_cue_is_near():
    assert spans(("a", 1, 1.1), ("b", 1.8, 3)) == [("00,800", "01,800"), ("01,800", "03,000")]


def test_it_stays_short_only_where_there_is_no_room():
    assert spans(("a", 0, 0.1), ("b", 0.8, 3))[0] == ("00,000", "00,800")


def test_one_long_word_is_shown_for_seven_seconds():
    assert spans(("aaah", 1, 20)) == [("01,000", "08,000")]


def test_each_cue_is_one_talkers_and_names_the_channel():
    call = transcript(("so", 0, 1, None, 0), ("then", 1, 3, None, 0), ("yes", 0.5, 0.7, None, 1))
    assert to_vtt(call) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:03.000\n[channel 0] so then\n\n"
        "00:00:00.500 --> 00:00:01.500\n[channel 1] yes\n\n"
    )


@given(st.lists(st.tuples(st.text("ab-", min_size=1, max_size=15), st.integers(1, 9)), max_size=80))
def test_cues_are_short_and_hold_every_word(items):
    words, time = [], 0
    for text, tenths in items:
        words.append((text, time / 10, (time := time + tenths) / 10))
    found, free_from = [], 0
    for number, cue in enumerate(to_srt(transcript(*words)).split("\n\n")[:-1], 1):
        index, span, *lines = cue.split("\n")
        clocks = re.findall(r"00:(\d\d):(\d\d),(\d{3})", span)
        start, end = (60000 * int(m) + 1000 * int(s) + int(ms) for m, s, ms in clocks)
        assert int(index) == number and 0 < end - start <= 7000
        assert start >= free_from
        free_from = end
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        found += " ".join(lines).split()
    assert found == [text for text, _ in items]


def cue_texts(words):
    cues = to_srt(Transcript("", words)).strip().split("\n\n")
    return [cue.split("\n", 2)[2] for cue in cues]


def test_a_cue_ends_with_its_sentence():
    text = 'Dr. Lee met J. Doe. "Did he?" Yes. Then... they left.'
    words = [Word(word, 0.6 * i, 0.6 * (i + 1)) for i, word in enumerate(text.split())]
    assert cue_texts(words) == ["Dr. Lee met J. Doe.", '"Did he?"', "Yes. Then... they left."]


def test_a_script_without_spaces_gets_none_and_half_as_many_characters():
    texts = [*"あ" * 24, "い。", *"うえお"]
    words = [Word(text, 0.1 * i, 0.1 * (i + 1), attached=i > 0) for i, text in enumerate(texts)]
    assert cue_texts(words) == ["あ" * 21 + "\nあああい。", "うえお"]
