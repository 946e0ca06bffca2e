"""Probes for DNSMOS. They are few, since every one costs a window of 9 s on a first use."""

from collections.abc import Mapping

import numpy as np

from speechzoo.audio import builtin_speech, read_audio
from speechzoo.probes import Probe
from speechzoo_conversion.quality_probes import FIRST_WORD, batch_probe, clip_probe

__all__ = ["probes"]

_RATE = 16_000


def probes(settings: Mapping[str, object]) -> list[Probe]:
    speech = read_audio(builtin_speech()).samples
    word = speech[FIRST_WORD : FIRST_WORD + 14_321]  # repeated, it takes almost no room
    noise = np.random.RandomState(0).normal(0, 0.1, 5_003)

    # Of its eight windows, only the last hears the noise, and the original drops that one.
    noisy_end = np.concatenate([np.resize(word, 15 * _RATE + 800), np.resize(noise, 2 * _RATE)])
    # Doubled twice, these have two windows and one.
    batch = [np.resize(word, 44_801), np.resize(word[::-1], 43_210)]
    return [
        clip_probe("speech_22050_hz", speech[:55_000], 22_050),
        clip_probe("noisy_end", noisy_end, _RATE),
        clip_probe("silence", np.zeros(5 * _RATE), _RATE),
        batch_probe("mixed_batch", batch, _RATE),
    ]
