"""`live`: whatever the chunks, its scores are those of `score_windows`."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.errors import AudioError, InputError, OptionError
from tests.audio.builders import stereo
from tests.audio.chunks import CHUNK_SIZES, chunked
from tests.nisqa.builders import speech

pytestmark = pytest.mark.slow


def stream(live, chunks):
    return [scores for chunk in chunks for scores in live.push(chunk)] + live.close()


@given(
    rate=st.sampled_from([8_000, 11_025, 48_000]),
    seconds=st.floats(0.15, 2),
    sizes=CHUNK_SIZES,
    window=st.floats(0.3, 1),
    hop=st.none() | st.floats(0.25, 1.2),
)
def test_scores_equal_score_windows_for_any_chunks(model, rate, seconds, sizes, window, hop):
    audio = speech(rate, seconds)
    found = stream(model.live(rate, window=window, hop=hop), chunked(audio, sizes))
    assert found == list(model.score_windows(audio, rate, window=window, hop=hop))


@pytest.mark.parametrize(("hop", "latency"), [(None, 0.14), (0.4, 0.04), (0.25, 0), (0.7, 0)])
def test_latency_is_as_the_docs_state(model, hop, latency):
    live, delays = model.live(8_000, window=0.5, hop=hop), []
    for count, chunk in enumerate(chunked(speech(8_000), [80]), 1):
        delays += [count / 100 - scores.end for scores in live.push(chunk)]
    assert len(delays) >= 3
    assert delays == pytest.approx([latency] * len(delays))


def test_a_callbacks_buffer_may_be_reused(model):
    both = stereo(seconds=1.0).astype(np.float32)
    for audio, channel in ((both[:, 0], None), (both, 1)):
        live, buffer, found = (
            model.live(16_000, window=0.5, channel=channel),
            audio[:160].copy(),
            [],
        )
        for chunk in chunked(audio, [160]):
            buffer[:] = chunk
            found += live.push(buffer)
        expected = model.score_windows(audio, 16_000, window=0.5, channel=channel)
        assert found + live.close() == list(expected)


def test_streams_on_many_threads_share_one_model(model):
    def run(rate):
        return stream(model.live(rate, window=0.5), chunked(speech(rate), [rate // 50]))

    rates = [8_000, 16_000, 22_050, 48_000]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(run, rates))
    assert found == [list(model.score_windows(speech(r), r, window=0.5)) for r in rates]


def test_memory_stays_flat_over_hours(model):
    live, ten_seconds = model.live(8_000, window=1, hop=600), np.resize(speech(8_000), 80_000)
    tracemalloc.start()
    try:
        assert sum(len(live.push(ten_seconds)) for _ in range(3 * 360)) == 18
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * ten_seconds.nbytes


def test_what_cannot_work_is_refused_at_the_start(model):
    with pytest.raises(OptionError, match="limit of 300 s"):
        model.live(16_000, window=301)
    with pytest.raises(AudioError, match="unsupported sample rate of 384,000 Hz"):
        model.live(384_000)


@pytest.mark.parametrize("samples", [0, 2_239])
def test_a_stream_too_short_to_score_says_so_and_stays_closed(model, samples):
    live = model.live(16_000)
    assert live.push(speech()[:samples]) == []
    with pytest.raises(AudioError, match="too short"):
        live.close()
    assert live.close() == []
    with pytest.raises(InputError, match="closed"):
        live.push(speech())
