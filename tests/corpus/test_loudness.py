import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.audio import Audio
from speechzoo.workflows.loudness import at_loudness, measure_loudness
from tests.audio.builders import speech


@pytest.mark.parametrize("rate", [3000, 8000, 11025, 48000])
@pytest.mark.parametrize("seconds", [0.2, 0.4, 2])
def test_the_standards_own_example(rate, seconds):
    """BS.1770: a full-scale tone of 997 Hz in one channel reads -3.01."""
    tone = np.sin(2 * np.pi * 997 * np.arange(round(seconds * rate)) / rate, dtype=np.float32)
    assert measure_loudness(Audio(tone, rate)) == pytest.approx(-3.01, abs=0.1)


@given(st.floats(-55, 12), st.floats(-40, -10))
def test_the_level_that_a_clip_came_at_does_not_matter(decibels, lufs):
    clip = speech()
    levelled = at_loudness(Audio(clip * np.float32(10 ** (decibels / 20)), 16000), lufs)
    assert measure_loudness(levelled) == pytest.approx(lufs, abs=0.11)
    np.testing.assert_allclose(
        levelled.samples, at_loudness(Audio(clip, 16000), lufs).samples, 1e-4
    )


def test_dither_is_not_lifted_into_noise():
    dither = np.random.default_rng(0).integers(-1, 2, 16000).astype(np.float32) / 32768
    np.testing.assert_array_equal(at_loudness(Audio(dither, 16000), -23).samples, dither)
