"""Probes for Silero STT: speech and edge cases, at lengths around the hop and the minimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.probes import Probe
from speechzoo_conversion.silero_vad.probes import noise, probe, speech_at

__all__ = ["probes"]


def probes(settings: Mapping[str, Any]) -> list[Probe]:
    rate, least = settings["sample_rate"], settings["min_samples"]
    speech = noisy_speech(rate)
    words = speech[rate // 2 :]
    # A frame's answer is a thousand numbers, so only short clips keep theirs in full.
    clips = {
        "speech": words[: 3 * rate],
        "under_the_minimum": words[: least // 3],
        "a_sample_short_of_a_hop": words[: rate - 1],
        "speech_after_silence": np.concatenate([np.zeros(rate // 2), words[: rate // 2 + 1]]),
        "noise": noise(least),
    }
    return [
        *(probe(name, "probabilities", clip, rate) for name, clip in clips.items()),
        probe("whole_speech", "best_labels", speech, rate),
        probe("pauses", "vad", speech, rate),
    ]


def noisy_speech(rate: int) -> NDArray[np.float64]:
    """The built-in speech over a noise floor of -46 dB, such as a recording would have.

    The normaliser multiplies the spectrum by 2^20. In a bin that synthetic speech leaves empty,
    that would make a test of the original's own rounding rather than of the conversion.
    """
    speech = speech_at(rate)
    return speech + 0.05 * noise(len(speech))
