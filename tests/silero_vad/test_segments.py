"""The segmenter against the original's, on made-up probabilities."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.tasks.silero_vad.segments import Rules, Segmenter

RUNS = st.lists(
    st.tuples(st.sampled_from([0.0, 0.2, 0.35, 0.4, 0.5, 0.9, 1.0]), st.integers(1, 14)),
    min_size=1,
    max_size=40,
)


@settings(max_examples=500)
@given(
    runs=RUNS,
    missing=st.integers(0, 511),
    min_speech=st.sampled_from([0, 64, 250]),
    min_silence=st.sampled_from([0, 96, 100, 500]),
    padding=st.sampled_from([0, 30, 101]),
    max_speech=st.sampled_from([math.inf, 0.5, 1, 2]),
)
def test_spans_equal_the_originals(
    package, runs, missing, min_speech, min_silence, padding, max_speech
):
    probabilities = [value for value, count in runs for _ in range(count)]
    length = 512 * len(probabilities) - missing
    expected = package.get_speech_timestamps_from_probs(
        probabilities,
        neg_threshold=0.35,
        min_speech_duration_ms=min_speech,
        min_silence_duration_ms=min_silence,
        speech_pad_ms=padding,
        max_speech_duration_s=max_speech,
        audio_length_samples=length,
    )
    segmenter = Segmenter(
        Rules(
            frame=512,
            threshold=0.5,
            silence_threshold=0.35,
            min_speech=16 * min_speech,
            min_silence=16 * min_silence,
            padding=16 * padding,
            min_split_pause=16 * 98,
            max_speech=16000 * max_speech,
        )
    )
    for probability in probabilities:
        segmenter.feed(probability)
    assert segmenter.finish(length) == [(span["start"], span["end"]) for span in expected]
