"""The resampler, the windows and the skipped padding, against Microsoft's package."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechzoo.tasks.distill_mos.sinc import resample_as_torchaudio
from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_models.distill_mos.model import place_windows
from tests.audio.builders import speech

pytestmark = pytest.mark.slow
RATE, WINDOW = 16_000, 122_880


@given(
    rate=st.sampled_from([8_000, 11_025, 22_050, 44_100, 96_000])
    | st.integers(10, 999).map(lambda hundreds: 100 * hundreds),
    length=st.integers(1, 5_000),
)
def test_the_resampler_is_torchaudios(rate, length):
    noise = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    expected = import_torchaudio().transforms.Resample(rate, RATE)(torch.from_numpy(noise))
    np.testing.assert_allclose(resample_as_torchaudio(noise, rate, RATE), expected, atol=1e-6)


def test_a_rate_with_no_common_divisor_needs_no_dense_filter():
    """torchaudio's would hold 700 million taps."""
    tone = np.sin(2 * np.pi * 440 * np.arange(44_101) / 44_101).astype(np.float32)
    expected = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
    actual = resample_as_torchaudio(tone, 44_101, RATE)
    np.testing.assert_allclose(actual[50:-50], expected[50:-50], atol=2e-3)


@given(length=st.integers(WINDOW, 60 * RATE))
@example(length=WINDOW + 49 * RATE)  # where 49 * (1 / 49) is under 1
def test_windows_start_on_the_originals_samples(original, length):
    ramp = torch.arange(length, dtype=torch.float64)[None]
    with mock.patch("torch.cat", side_effect=InterruptedError) as cat, pytest.raises(OSError):
        original("distill_mos").original(ramp)
    _, places = place_windows(ramp, torch.tensor([length]))
    assert places[:, 0].tolist() == [window[0, 0] for window in cat.call_args.args[0]]


@settings(max_examples=4)
@given(length=st.integers(1_600, WINDOW))
@example(length=13_040)  # the longest clip that fits two strips with its silent steps
@example(length=13_041)
def test_skipping_the_padding_changes_no_score(load, original, length):
    clip = np.resize(speech()[12_000:], length)
    expected = original("distill_mos").score_array(clip, RATE)
    assert load("distill_mos").score(clip, RATE).mos == pytest.approx(expected, abs=1e-4)
