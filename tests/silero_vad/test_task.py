"""Silero VAD's methods and graph against the original, on the released weights."""

import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import speechzoo
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample
from speechzoo.errors import OptionError
from speechzoo.tasks.silero_vad.scoring import BLOCK_FRAMES
from speechzoo.tasks.silero_vad.task import Segment
from speechzoo_conversion.silero_vad.probes import speech_at

pytestmark = pytest.mark.slow

RATE, FRAME = 16000, 512
BLOCK = BLOCK_FRAMES * FRAME
RECORDINGS = [
    "ami_meeting_16k.wav",
    "deg_dropouts_16k.wav",
    "edge_longest_16k.flac",
    "edge_silence_16k.wav",
    "libri_1088_16k.wav",
    "libri_2412_16k.flac",
    "libri_61_16k.flac",
    "mfa_whisper_16k.flac",
    "deg_phone_ulaw_8k.wav",
    "edge_shortest_8k.wav",
    "fsdd_jackson_0_8k.wav",
    "fsdd_lucas_3_8k.wav",
]


@pytest.fixture(scope="module")
def original(package):
    return package.load_silero_vad()


def audio_forward(original, samples, rate=RATE):
    return original.audio_forward(torch.from_numpy(samples)[None], rate)[0].numpy()


def in_samples(segments, rate=RATE):
    return [{"start": round(s.start * rate), "end": round(s.end * rate)} for s in segments]


@pytest.mark.parametrize("name", RECORDINGS)
def test_recorded_speech(vad, package, original, test_data, name):
    path = test_data / "speech" / name
    audio = read_audio(path)
    samples, rate = audio.samples, audio.sample_rate
    expected = audio_forward(original, samples, rate)
    np.testing.assert_allclose(vad.probabilities(path), expected, 0, 1e-4)
    spans = package.get_speech_timestamps(torch.from_numpy(samples), original, sampling_rate=rate)
    assert in_samples(vad.detect(path), rate) == spans


def test_telephone_audio_goes_to_the_8_khz_network(vad, package, original):
    samples = np.tile(speech_at(8_000), 2)
    expected = audio_forward(original, samples, 8_000)
    np.testing.assert_allclose(vad.probabilities(samples, 8_000), expected, 0, 1e-4)
    spans = package.get_speech_timestamps(
        torch.from_numpy(samples), original, sampling_rate=8_000, max_speech_duration_s=1
    )
    assert in_samples(vad.detect(samples, 8_000, max_speech=1), 8_000) == spans != []


@pytest.mark.parametrize(("rate", "network"), [(6_000, 8_000), (11_025, 16_000)])
def test_a_low_rate_goes_to_the_network_that_loses_nothing(vad, rate, network):
    samples = speech_at(rate)
    expected = vad.probabilities(resample(samples, rate, network), network)
    np.testing.assert_array_equal(vad.probabilities(samples, rate), expected)


def test_a_released_bundle_has_no_8_khz_network_and_resamples(vad, released):
    old = speechzoo.load(released / "8cfb47c" / "bundles" / "silero_vad")
    samples = speech_at(8_000)
    expected = vad.probabilities(resample(samples, 8_000, RATE), RATE)
    np.testing.assert_allclose(old.probabilities(samples, 8_000), expected, 0, 1e-4)


def test_a_stretch_and_a_dictionary_keep_the_recordings_times(vad, speech):
    row, clip = {"array": speech, "sampling_rate": RATE}, speech[2 * RATE : 6 * RATE]
    found = vad.probabilities(row, start=2, end=6)
    np.testing.assert_array_equal(found, vad.probabilities(clip, RATE))
    shifted = [Segment(2 + s.start, 2 + s.end) for s in vad.detect(clip, RATE)]
    assert vad.detect(row, start=2, end=6) == shifted != []


@pytest.mark.parametrize("length", [512, 513, 1023, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 700])
def test_lengths_around_a_frame_and_a_block(vad, original, speech, length):
    clip = speech[9000 : 9000 + length]
    found = vad.probabilities(clip, RATE)
    assert found.shape == (math.ceil(length / FRAME),)
    np.testing.assert_allclose(found, audio_forward(original, clip), 0, 1e-4)


@pytest.mark.parametrize("length", [1, 511])
def test_less_than_a_frame_is_completed_with_zeros(vad, original, speech, length):
    clip = speech[9000 : 9000 + length]
    expected = audio_forward(original, np.pad(clip, (0, FRAME - length)))
    np.testing.assert_allclose(vad.probabilities(clip, RATE), expected, 0, 1e-4)
    assert vad.detect(clip, RATE) == []


def test_options_mean_what_the_originals_do(vad, package, original, speech):
    found = vad.detect(
        speech,
        RATE,
        threshold=0.8,
        silence_threshold=0.7,
        min_speech=0.4,
        max_speech=1.5,
        min_silence=0.9,
        padding=0.11,
    )
    expected = package.get_speech_timestamps(
        torch.from_numpy(speech),
        original,
        threshold=0.8,
        neg_threshold=0.7,
        min_speech_duration_ms=400,
        max_speech_duration_s=1.5,
        min_silence_duration_ms=900,
        speech_pad_ms=110,
    )
    assert in_samples(found) == expected != in_samples(vad.detect(speech, RATE))


@given(st.lists(st.integers(1, 4000), min_size=2, max_size=4))
def test_a_padded_batch_equals_its_items_alone(vad, speech, lengths):
    state = np.random.default_rng(0).normal(0, 0.1, (len(lengths), 320)).astype(np.float32)
    batch = np.full((len(lengths), max(lengths)), np.nan, np.float32)
    for row, length in enumerate(lengths):
        batch[row, :length] = speech[9000 * (row + 1) :][:length]
    together = vad.graph().run(waveform=batch, lengths=lengths, state=state)
    for row, length in enumerate(lengths):
        alone = vad.graph().run(
            waveform=batch[row : row + 1, :length], lengths=[length], state=state[row : row + 1]
        )
        frames = alone["probabilities"].shape[1]
        expected = np.pad(alone["probabilities"][0], (0, math.ceil(max(lengths) / FRAME) - frames))
        np.testing.assert_allclose(together["probabilities"][row], expected, 0, 1e-5)
        np.testing.assert_allclose(together["next_state"][row], alone["next_state"][0], 0, 1e-4)


def test_frame_by_frame_equals_the_whole(vad, speech):
    clip, state, found = speech[: 40 * FRAME], np.zeros((1, 320), np.float32), []
    for frame in clip.reshape(-1, 1, FRAME):
        result = vad.graph().run(waveform=frame, lengths=[FRAME], state=state)
        state = result["next_state"]
        found.append(result["probabilities"].item())
    np.testing.assert_allclose(found, vad.probabilities(clip, RATE), 0, 1e-5)


def test_other_rates_are_resampled(vad):
    assert read_audio(builtin_speech()).sample_rate != RATE
    np.testing.assert_array_equal(
        vad.probabilities(builtin_speech()), vad.probabilities(speech_at(RATE), RATE)
    )
    first, *_, last = vad.detect(builtin_speech())
    assert 0.2 < first.start < 0.5 and 7 < last.end < 7.6


def test_a_segment_ends_within_resampled_audio(vad):
    audio = read_audio(builtin_speech())
    clip = audio.samples[:33001]  # stops in mid-word
    assert vad.detect(clip, audio.sample_rate)[-1].end == len(clip) / audio.sample_rate


def test_a_channel_can_be_chosen(vad, speech):
    stereo = np.stack([np.full_like(speech, 1e-4), speech])
    assert vad.detect(stereo, RATE, channel=0) == []
    assert vad.detect(stereo, RATE, channel=1) == vad.detect(speech, RATE) != []


def test_threads_can_share_a_model(vad, speech):
    clips = [speech[start:] for start in range(0, 40000, 10000)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda clip: vad.detect(clip, RATE), clips))
    assert found == [vad.detect(clip, RATE) for clip in clips]


@pytest.mark.parametrize("method", ["probabilities", "detect"])
def test_memory_does_not_grow_with_length(vad, speech, tmp_path, method):
    with WavWriter(tmp_path / "long.wav", RATE) as writer:
        for _ in range(40):  # 15 minutes: 58 MB as float32
            writer.write(speech)
    tracemalloc.start()
    try:
        assert len(getattr(vad, method)(tmp_path / "long.wav")) >= 240
        assert tracemalloc.get_traced_memory()[1] < 16e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": 50},
        {"threshold": math.nan},
        {"threshold": "0.5"},
        {"silence_threshold": 0.6},
        {"min_speech": -1},
        {"min_silence": math.inf},
        {"padding": None},
        {"max_speech": 0.05},
    ],
)
def test_a_bad_option_is_named(vad, speech, option):
    with pytest.raises(OptionError, match=f"^`{next(iter(option))}` must be"):
        vad.detect(speech, RATE, **option)


def test_empty_and_silent_audio(vad):
    with pytest.raises(speechzoo.AudioError, match="empty"):
        vad.detect(np.zeros(0, np.float32), RATE)
    assert vad.detect(np.zeros(RATE, np.float32), RATE) == []
