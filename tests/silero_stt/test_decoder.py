import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.tasks.silero_stt.decoder import decode
from speechzoo.tasks.transcription.transcript import Transcript, Word

LABELS = ["_", "a", "b", "th", "2", " "]


def run(frames, **options):
    """One character a frame of 0.1 s; `t` stands for the label "th"."""
    best = [LABELS.index("th" if label == "t" else label) for label in frames]
    return decode(LABELS, best, len(best) / 10, **options)


def test_the_original_decoders_results(test_data):
    labels = json.loads((test_data / "silero_stt" / "en_v1_labels.json").read_text("utf-8"))
    cases = json.loads((test_data / "silero_stt" / "decoder_cases.json").read_text("utf-8"))
    assert any("words" in case for case in cases)
    for case in cases:
        transcript = decode(labels, case["ids"], case.get("seconds", 1))
        assert transcript.text == case["text"]
        if "words" in case:
            words = [Word(word["word"], word["start_ts"], word["end_ts"]) for word in case["words"]]
            assert transcript.words == words


@pytest.mark.parametrize(
    ("frames", "text"),
    [
        ("a_a", "a"),
        ("a2", "aa"),
        ("a2_2", "aaa"),
        ("a2a", "aa"),
        ("t2", "thth"),
        ("22a", "a"),
        (" a _ b ", "a b"),
        ("a 2b", "a  b"),
    ],
)
def test_text(frames, text):
    assert run(frames).text == text


def test_blanks_alone_give_an_empty_transcript():
    assert run("___") == Transcript("", [])


def test_words_grow_into_the_gaps():
    assert run("___ab b_____ t____").words == [
        Word("ab", 0.15, 0.5),
        Word("b", 0.5, 0.75),
        Word("th", 1.15, 1.45),
    ]


def test_a_doubled_space_takes_the_next_words_time():
    assert run("a 2 ___b__").words == [Word("a", 0, 0.1), Word("b", 0.1, 0.35)]


def test_confidence_is_the_mean_over_a_words_letters():
    transcript = run("a_b b", probabilities=[0.9, 0.1, 0.5, 0.1, 0.4])
    assert [word.confidence for word in transcript.words] == [0.7, 0.4]
    assert transcript.confidence == 0.55


def test_the_last_word_stops_at_the_end():
    assert run("___a").words == [Word("a", 0.15, 0.4)]  # 0.45 in the original
    assert run("___a", offset=10, limit=10.279).words == [Word("a", 10.15, 10.27)]


@settings(max_examples=200)
@given(st.text("_abt2 ", min_size=1, max_size=30), st.floats(0, 1))
def test_words_lie_in_order_within_the_clip(frames, share):
    limit = share * len(frames) / 10
    transcript = run(frames, limit=limit)
    assert [word.text for word in transcript.words] == transcript.text.split()
    times = [0, *(time for word in transcript.words for time in (word.start, word.end)), limit]
    assert all(a <= b + 1e-8 for a, b in itertools.pairwise(times))
