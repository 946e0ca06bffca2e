"""`live`: whatever the chunks, its events are the starts and ends that `detect` finds."""

import contextlib
import functools
import itertools
import pickle
import tracemalloc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo.errors import AudioError, InputError, OptionError
from speechzoo.tasks.silero_vad.live import LiveVad, SpeechEvent
from speechzoo.tasks.silero_vad.segments import Segmenter
from speechzoo_conversion.silero_vad.probes import speech_at
from tests.audio.chunks import CHUNK_SIZES, chunked

pytestmark = pytest.mark.slow

RATE = 16_000
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "threshold": st.sampled_from([0.3, 0.9, 0.999]),
        "silence_threshold": st.sampled_from([0.01, 0.3]),
        "min_speech": st.sampled_from([0, 1.0]),
        "max_speech": st.sampled_from([0.7, 1.3]),
        "min_silence": st.sampled_from([0, 0.6]),
        "padding": st.sampled_from([0, 0.3]),
    },
)

cached_speech_at = functools.cache(speech_at)


def events_of(segments):
    return [SpeechEvent(kind, getattr(s, kind)) for s in segments for kind in ("start", "end")]


def stream(live, chunks):
    return [event for chunk in chunks for event in live.push(chunk)] + live.close()


@settings(max_examples=60)
@given(
    rate=st.sampled_from([6_000, 8_000, 11_025, 16_000, 44_100, 48_000]),
    seconds=st.floats(0.5, 5),
    sizes=CHUNK_SIZES,
    options=OPTIONS,
)
def test_events_equal_detect_for_any_chunks_rate_and_options(vad, rate, seconds, sizes, options):
    audio = cached_speech_at(rate)[: round(seconds * rate)]
    found = stream(vad.live(rate, **options), chunked(audio, sizes))
    assert found == events_of(vad.detect(audio, rate, **options))


def test_one_chunk_may_hold_a_whole_recording(vad, speech):
    assert stream(vad.live(RATE), [speech]) == events_of(vad.detect(speech, RATE)) != []


@pytest.mark.parametrize(("rate", "resampling"), [(8_000, 0), (16_000, 0), (48_000, 0.05)])
def test_events_come_while_the_audio_does(vad, rate, resampling):
    size, padding = rate // 250, 0.03
    live, delays = vad.live(rate), {"start": [], "end": []}
    for count, chunk in enumerate(chunked(cached_speech_at(rate), [size]), 1):
        for event in live.push(chunk):
            unpadded = event.time + (padding if event.kind == "start" else -padding)
            delays[event.kind].append(count * size / rate - unpadded)
    assert min(delays["start"]) == pytest.approx(0.256, abs=resampling + 1e-6)
    assert min(delays["end"]) == pytest.approx(0.160, abs=resampling + 1e-6)


@pytest.mark.parametrize("channel", ["mix", 1])
def test_a_callbacks_buffer_of_stereo_pcm_may_be_reused(vad, speech, channel):
    pcm = (np.stack([speech[:64_000], speech[32_000:96_000]], axis=1) * 32767).astype(np.int16)
    live, buffer, found = vad.live(RATE, channel=channel), np.empty((20, 2), np.int16), []
    for chunk in pcm.reshape(-1, 20, 2):
        buffer[:] = chunk
        found += live.push(buffer)
    assert found + live.close() == events_of(vad.detect(pcm, RATE, channel=channel)) != []


def test_a_memoryview_that_knows_its_samples_is_taken(vad, speech):
    pcm = (speech[:64_000] * 32767).astype(np.int16)
    view = memoryview(pcm.tobytes()).cast("h")
    assert stream(vad.live(RATE), [view]) == events_of(vad.detect(pcm, RATE)) != []


def test_streams_on_many_threads_share_one_model(vad):
    def run(case):
        rate, skip = case
        audio = cached_speech_at(rate)[skip : 3 * rate]
        return stream(vad.live(rate), chunked(audio, [rate // 50])), vad.detect(audio, rate)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(run, itertools.product([8_000, RATE, 48_000], [0, 3_000, 7_000])))
    for events, segments in results:
        assert events == events_of(segments) != []


def test_an_unpickled_model_streams_alike(vad, speech):
    copy = pickle.loads(pickle.dumps(vad))
    assert stream(copy.live(RATE), [speech]) == stream(vad.live(RATE), [speech])


def test_memory_stays_flat(vad, speech):
    live = vad.live(RATE, max_speech=1)

    def held_after(repeats):
        chunks = chunked(speech, [40_000, 777])
        assert sum(len(live.push(chunk)) for chunk in chunks * repeats) > 30 * repeats
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(2), held_after(26)  # ten minutes, and a thousand events
    finally:
        tracemalloc.stop()
    assert late - early < 20_000


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (np.float32([0.1, np.nan]), r"NaN or infinity, first at 1\.000 s"),
        (b"\0\0\0\0", "numpy.frombuffer"),
        (bytearray(4), "numpy.frombuffer"),
        (memoryview(bytes(4)), "numpy.frombuffer"),
        ([1, 2, 3], "dtype int64"),
        ([[0.1], [0.1, 0.2]], "must be an array"),
        (None, "must be an array"),
        (0.5, r"\[samples\] or \[samples, channels\]"),
        (np.zeros((1, 512)), "transpose it"),
        (np.zeros((512, 2)), "changed from 1 to 2 channels"),
    ],
)
def test_a_bad_chunk_is_refused_and_loses_nothing(vad, speech, chunk, message):
    live = vad.live(RATE)
    found = live.push(speech[:RATE])
    with pytest.raises(AudioError, match=message):
        live.push(chunk)
    assert found + stream(live, [speech[RATE:]]) == events_of(vad.detect(speech, RATE))


@pytest.mark.parametrize(
    "arguments",
    [{"sample_rate": 16}, {"sample_rate": None}, {"sample_rate": 16000.5}, {"channel": -1}],
)
def test_a_bad_rate_or_channel_is_refused_at_the_start(vad, arguments):
    with pytest.raises(OptionError, match=f"`{next(iter(arguments))}` must be a whole number"):
        vad.live(**{"sample_rate": RATE} | arguments)


def test_a_missing_channel_is_named(vad):
    with pytest.raises(AudioError, match="no channel 2: it has channels 0 to 1"):
        vad.live(RATE, channel=2).push(np.zeros((512, 2)))


def test_floats_at_int16_scale_are_refused_at_once(vad, speech):
    with pytest.raises(AudioError, match="divided by 32768"):
        vad.live(RATE).push(speech[:RATE] * 32768)


@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_a_stream_may_be_empty_and_stays_closed(vad, rate):
    live = vad.live(rate)
    assert live.push([]) == live.close() == live.close() == []
    with pytest.raises(InputError, match="closed"):
        live.push(np.zeros(512))


@contextlib.contextmanager
def probabilities_heard():
    """What each stream's rules are given, by its segmenter."""
    heard, step = defaultdict(list), Segmenter._step
    with mock.patch.object(Segmenter, "_step", lambda s, p: heard[s].append(p) or step(s, p)):
        yield lambda live: heard[live._detector._segmenter]


@pytest.mark.parametrize("rate", [8_000, RATE])
def test_single_frames_and_larger_chunks_give_the_probabilities_of_the_whole(vad, rate):
    audio, live, frame = cached_speech_at(rate), vad.live(rate), rate * 32 // 1000
    with probabilities_heard() as heard_by:
        stream(live, chunked(audio, [frame, frame, 3 * frame, 100, frame - 100]))
    np.testing.assert_allclose(heard_by(live), vad.probabilities(audio, rate), 0, 1e-5)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([8_000, RATE, 44_100]), st.integers(0, 9_000), CHUNK_SIZES, OPTIONS
        ),
        max_size=5,
    )
)
def test_pushing_streams_together_equals_pushing_each_alone(vad, callers):
    chunks = [chunked(cached_speech_at(r)[skip : 2 * r], sizes) for r, skip, sizes, _ in callers]
    alone, batched = ([vad.live(r, **options) for r, *_, options in callers] for _ in range(2))
    with probabilities_heard() as heard_by:
        for turn in itertools.zip_longest(*chunks, fillvalue=[]):
            assert vad.push_batch(batched, turn) == list(map(LiveVad.push, alone, turn))
        for one, other in zip(alone, batched, strict=True):
            assert one.close() == other.close()
            np.testing.assert_allclose(heard_by(other), heard_by(one), 0, 1e-5)


def test_streams_share_runs_of_a_bounded_size(vad, speech):
    sizes = [512] * 300 + [100, len(speech)]
    streams = [vad.live(RATE) for _ in sizes]
    with mock.patch.object(vad.graph(), "run", wraps=vad.graph().run) as run:
        *_, events = vad.push_batch(streams, (speech[:size] for size in sizes))
    assert events == vad.live(RATE).push(speech) != []
    assert [len(call.kwargs["waveform"]) for call in run.call_args_list] == [1, 1, 1, 250, 50]
    assert vad.push_batch([], []) == []


def test_a_refused_batch_moves_no_stream(vad, speech):
    audio = np.stack([speech[: 4 * RATE]] * 2, axis=1)
    live, closed, chunk = vad.live(RATE), vad.live(RATE), audio[:RATE]
    foreign = speechzoo.load("silero_vad", threads=1).live(RATE)
    closed.close()
    for other, its_chunk, kind, message in [
        (vad.live(RATE), [np.nan], AudioError, "NaN"),
        (closed, chunk, InputError, "closed"),
        (live, chunk, InputError, "listed twice"),
        (foreign, chunk, InputError, "not from this model"),
    ]:
        with pytest.raises(kind, match=f"^Stream 1: .*{message}"):
            vad.push_batch([live, other], [chunk, its_chunk])
    with pytest.raises(InputError, match="2 chunks for 1 streams"):
        vad.push_batch([live], [chunk, chunk])
    with pytest.raises(AudioError, match=r"first at 0\.000 s"):
        live.push([[np.nan, 0]])
    assert stream(live, chunked(audio, [5_000])) == events_of(vad.detect(audio, RATE)) != []
