import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.audio import open_audio, read_audio, resample
from speechzoo.errors import AudioError

RAMP = np.arange(-128, 128) / 128


@pytest.mark.parametrize(
    "array",
    [
        RAMP,
        RAMP.tolist(),
        RAMP.astype(np.float16),
        (RAMP * 2**7).astype(np.int8),
        (RAMP * 2**7 + 128).astype(np.uint8),
        (RAMP * 2**15).astype(np.int16),
        (RAMP * 2**15).astype(">i2"),
        (RAMP * 2**31).astype(np.int32),
        RAMP[None],
        RAMP[:, None],
        RAMP[None, None],
        np.stack([RAMP + 0.25, RAMP - 0.25]),
        np.stack([RAMP + 0.25, RAMP - 0.25], axis=1),
    ],
)
def test_every_spelling_gives_the_same_samples(array):
    audio = read_audio(array, np.int64(16000))
    np.testing.assert_array_equal(audio.samples, RAMP.astype(np.float32), strict=True)
    assert type(audio.sample_rate) is int
    np.testing.assert_array_equal(read_audio(audio).samples, audio.samples)


@pytest.mark.slow
def test_tensor_that_needs_gradients():
    import torch

    np.testing.assert_array_equal(
        read_audio(torch.tensor(RAMP, requires_grad=True), 8000).samples, RAMP
    )


@pytest.mark.parametrize(
    ("array", "rate", "message"),
    [
        (RAMP, None, "needs its rate"),
        (RAMP, 16, "unsupported sample rate"),
        (RAMP, 16000.5, "whole number"),
        (RAMP, "16000", "whole number"),
        (np.zeros(0), 16000, "empty"),
        (np.zeros((2, 0)), 16000, "empty"),
        (np.ones((100, 100)), 16000, "ambiguous"),
        (np.ones((2, 3)), 16000, "ambiguous"),
        (np.ones((2, 2, 100)), 16000, "one clip at a time"),
        (np.arange(100), 16000, "int64.*ambiguous"),
        (RAMP * 1j, 16000, "real numbers"),
        (None, None, "path or an array"),
        (0.5, 16000, "single number"),
        ([[0.1], [0.1, 0.2]], 16000, "rectangular"),
        (np.array([0, np.inf]), 16000, "NaN or infinity"),
        (np.array([0, 1e300]), 16000, "NaN or infinity"),
    ],
)
def test_bad_arrays(array, rate, message):
    with pytest.raises(AudioError, match=message):
        read_audio(array, rate)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (RAMP * 3000, "int16 scale"),
        ((RAMP * 3000).astype(np.int32), "pass it as int16"),
        (np.array([1, -5_000_001, 77], np.int32), "24-bit PCM, multiply it by 256"),
    ],
)
def test_samples_that_are_not_to_scale_are_refused(array, message):
    with pytest.raises(AudioError, match=message):
        read_audio(array, 16000)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    length=st.integers(1, 5000),
    chunk=st.integers(1, 3000),
    size=st.integers(1, 3000),
    rates=st.tuples(*2 * [st.sampled_from([8000, 11025, 16000, 44100, 48000])]),
)
def test_resampled_blocks_equal_the_whole(length, chunk, size, rates):
    source, target = rates
    samples = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    whole = resample(samples, source, target)
    assert len(whole) == math.ceil(length * (target / source))
    with pytest.MonkeyPatch.context() as patch, open_audio(samples, source) as stream:
        patch.setattr("speechzoo.audio.reader._CHUNK_VALUES", chunk)
        np.testing.assert_array_equal(np.concatenate(list(stream.blocks(size, target))), whole)


def test_silence_and_quiet_24_bit_samples_are_read_without_a_word(recwarn):
    assert not read_audio(np.zeros(100), 16000).samples.any()
    assert read_audio(np.array([0, -(2**22)], np.int32), 16000).samples[1] == -(2**-9)
    assert not recwarn


def test_a_rate_from_an_npz_file():
    assert read_audio(np.full(100, 0.1), np.array(16000)).sample_rate == 16000
