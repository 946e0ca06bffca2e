"""Which windows count, against Microsoft's package."""

from dataclasses import astuple
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from speechzoo_models.dnsmos.model import DnsmosModel
from speechzoo_models.layers.ragged import parts_of
from tests.audio.builders import speech

pytestmark = pytest.mark.slow
RATE = 16_000


def assert_equal(scores, expected):
    np.testing.assert_allclose(astuple(scores), expected, atol=1e-4, rtol=0)


def test_noise_in_the_second_half_counts_unless_the_originals_windows_are_chosen(load, original):
    clip = np.resize(speech(seconds=7.0), 30 * RATE)
    clean = load("dnsmos").score(clip, RATE)
    clip[16 * RATE :] = np.random.default_rng(0).normal(0, 0.1, 14 * RATE)
    assert load("dnsmos").score(clip, RATE).mos < clean.mos - 0.5

    published = load("dnsmos_original").score(clip, RATE)
    assert_equal(published, original("dnsmos_original").score_array(clip, RATE))
    assert published.mos == pytest.approx(clean.mos, abs=0.2)


def test_a_clip_that_doubles_to_over_17_s_gets_the_packages_score(load, original):
    clip = np.resize(speech(seconds=7.0), 140_001)
    assert_equal(load("dnsmos").score(clip, RATE), original("dnsmos").score_array(clip, RATE))


@given(length=st.integers(1, 20 * RATE) | st.integers(1, 130 * RATE))
@example(length=144_159)
@example(length=144_160)
@example(length=17 * RATE - 1)
@example(length=17 * RATE)
@example(length=135 * RATE)
def test_the_originals_windows_are_those_that_it_runs(original, length):
    """Each window's `p808` is its first sample's place, so their mean tells which have counted."""
    package = original("dnsmos").original
    ramp = np.arange(length) / length
    with (
        mock.patch.object(package, "audio_melspec", lambda audio: audio[:1, None]),
        mock.patch.object(package.p808_onnx_sess, "run", lambda _, feed: feed["input_1"]),
        mock.patch.object(package.onnx_sess, "run", lambda *_: np.zeros((1, 1, 3))),
    ):
        expected = package(ramp, RATE, False)["p808_mos"]

    model, lengths = DnsmosModel(original_windows=True), torch.tensor([length])
    windows = parts_of(model.window_counts(lengths))
    firsts = (windows.number * RATE % length / length)[:, None]
    assert model.mean(firsts, windows, lengths).item() == pytest.approx(expected, abs=1e-6)
