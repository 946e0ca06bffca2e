"""Probes for Distill-MOS: its resampler, clips that fill a window or do not, and silence."""

from collections.abc import Mapping

import numpy as np

from speechzoo.audio import builtin_speech, read_audio
from speechzoo.probes import Probe
from speechzoo_conversion.quality_probes import FIRST_WORD, batch_probe, clip_probe

__all__ = ["probes"]

_RATE = 16_000
_WINDOW_SAMPLES = 122_880


def probes(settings: Mapping[str, object]) -> list[Probe]:
    speech = read_audio(builtin_speech()).samples[:48_000]
    word = speech[FIRST_WORD : FIRST_WORD + 14_321]  # repeated, it takes almost no room

    # Two windows and one. In the second clip, the last steps see both speech and the window's end.
    batch = [np.resize(word, _WINDOW_SAMPLES + 1_001), np.resize(word, _WINDOW_SAMPLES - 700)]
    return [
        # The same samples are declared to be at each rate.
        *(clip_probe(f"speech_{rate}_hz", speech, rate) for rate in (_RATE, 22_050, 48_000)),
        clip_probe("three_windows", np.resize(word, _WINDOW_SAMPLES + 20_001), _RATE),
        clip_probe("quiet", word / 200, _RATE),
        clip_probe("silence", np.zeros(_RATE // 2), _RATE),
        batch_probe("mixed_batch", batch, _RATE),
    ]
