"""A clip's loudness by ITU-R BS.1770, in LUFS, and the gain that gives it another."""

import dataclasses
import math

import loudness
import numpy as np

from speechzoo.audio import Audio, resample
from speechzoo.tasks.quality.silence import is_silent

_SHORTEST_SECONDS = 0.5  # The meter takes blocks of 0.4 s, so a shorter clip is repeated.
_LOWEST_RATE = 8000  # Its filters need room above 1.7 kHz.


def measure_loudness(clip: Audio) -> float:
    """To 0.1 dB. The standard does not hear under -70 LUFS, which gives minus infinity."""
    rate = max(clip.sample_rate, _LOWEST_RATE)
    samples = resample(clip.samples, clip.sample_rate, rate)
    samples = np.resize(samples, max(len(samples), round(_SHORTEST_SECONDS * rate)))
    return float(loudness.integrated_loudness(samples, rate))


def at_loudness(clip: Audio, lufs: float) -> Audio:
    """The same clip with one gain, whatever level it came at. Digital silence stays as it is."""
    if is_silent(clip):
        return clip
    clip = _amplified(clip, 1 / float(np.ptp(clip.samples)))
    for _ in range(2):  # What the meter leaves out as too faint depends on the level.
        if math.isfinite(measured := measure_loudness(clip)):
            clip = _amplified(clip, 10 ** ((lufs - measured) / 20))
    return clip


def _amplified(clip: Audio, gain: float) -> Audio:
    return dataclasses.replace(clip, samples=clip.samples * np.float32(gain))
