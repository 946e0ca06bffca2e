"""The segmenter against the original's on made-up probabilities, and its latency."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.segments import Rules, Segmenter
from speechzoo.tasks.silero_vad.settings import VadSettings

RUNS = st.lists(
    st.tuples(st.sampled_from([0.0, 0.2, 0.35, 0.4, 0.5, 0.9, 1.0]), st.integers(1, 14)),
    min_size=1,
    max_size=40,
)


def segmenter(rate=16_000, **options):
    network = VadSettings(rate, frame_samples=rate * 32 // 1000, state_size=1)
    return Segmenter(Rules.of(DetectOptions(**options), network))


@settings(max_examples=500)
@given(
    runs=RUNS,
    rate=st.sampled_from([8_000, 16_000]),
    missing=st.integers(0, 255),
    step=st.sampled_from([1, 1, 3, 1000]),
    min_speech=st.sampled_from([0, 64, 250, 800]),
    min_silence=st.sampled_from([0, 96, 100, 500]),
    padding=st.sampled_from([0, 30, 101, 200]),
    max_speech=st.sampled_from([math.inf, 0.5, 1, 2]),
)
def test_boundaries_equal_the_originals_however_the_frames_arrive(
    package, runs, rate, missing, step, min_speech, min_silence, padding, max_speech
):
    probabilities = [value for value, count in runs for _ in range(count)]
    length = rate * 32 // 1000 * len(probabilities) - missing
    expected = package.get_speech_timestamps_from_probs(
        probabilities,
        sampling_rate=rate,
        neg_threshold=0.35,
        min_speech_duration_ms=min_speech,
        min_silence_duration_ms=min_silence,
        speech_pad_ms=padding,
        max_speech_duration_s=max_speech,
        audio_length_samples=length,
    )
    ours = segmenter(
        rate,
        silence_threshold=0.35,
        min_speech=min_speech / 1000,
        min_silence=min_silence / 1000,
        padding=padding / 1000,
        max_speech=max_speech,
    )
    count = len(probabilities) - (missing > 0)
    whole, partial = probabilities[:count], probabilities[count:]
    found = [b for at in range(0, count, step) for b in ours.push(whole[at : at + step])]
    found += ours.close(partial, length)
    assert found == [(kind, span[kind]) for span in expected for kind in ("start", "end")]


@pytest.mark.parametrize(
    ("options", "start_ms", "end_ms"),
    [
        ({}, 256, 160),
        ({"min_speech": 0}, 32, 160),
        ({"min_speech": 0, "min_silence": 0, "padding": 0}, 32, 32),
        ({"min_silence": 0.5}, 256, 544),
        ({"padding": 0.2}, 256, 416),
    ],
)
def test_latency_is_as_the_docs_state(options, start_ms, end_ms):
    """Speech lasts from frame 20 to frame 60. Latency counts from there to the frame last heard."""
    ours, heard = segmenter(**options), {}
    for count, probability in enumerate([0] * 20 + [1] * 40 + [0] * 40, 1):
        heard |= {boundary.kind: count for boundary in ours.push([probability])}
    assert (32 * (heard["start"] - 20), 32 * (heard["end"] - 60)) == (start_ms, end_ms)
