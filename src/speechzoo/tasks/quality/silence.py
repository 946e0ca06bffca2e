"""Telling digital silence, to which every model gives a middling score that means nothing."""

import numpy as np

from speechzoo.audio import Audio

_FRAME_SECONDS = 0.01
_DITHER = 2 / 32768  # from the lowest sample to the highest: one step of 16 bits either way
_LEAST_SOUND_SECONDS = 0.1


def is_silent(clip: Audio) -> bool:
    """Whether a clip is zeros, a constant or dither, but for a click at most."""
    size = round(_FRAME_SECONDS * clip.sample_rate)
    starts = np.arange(0, len(clip.samples), size)
    highest = np.maximum.reduceat(clip.samples, starts)
    lowest = np.minimum.reduceat(clip.samples, starts)
    sound_seconds = np.count_nonzero(highest > lowest + _DITHER) * _FRAME_SECONDS
    return bool(sound_seconds < min(_LEAST_SOUND_SECONDS, clip.duration / 2))
