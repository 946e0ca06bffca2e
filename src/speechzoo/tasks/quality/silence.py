"""Telling digital silence, to which every model gives a middling score that means nothing."""

import numpy as np

from speechzoo.audio import Audio

_FRAME_SECONDS = 0.01
# From a frame's lowest sample to its highest, in steps of 16 bits:
_DITHER = 2 / 32768
_LOUDEST_HISS = 128 / 32768  # Shaped dither reaches 120, and what GSM makes of silence 40.
_LEAST_SOUND_SECONDS = 0.1


def is_silent(clip: Audio) -> bool:
    """Whether a clip is zeros, a constant or a faint and steady hiss, but for a click at most."""
    size = round(_FRAME_SECONDS * clip.sample_rate)
    starts = np.arange(0, len(clip.samples), size)
    ranges = np.maximum.reduceat(clip.samples, starts) - np.minimum.reduceat(clip.samples, starts)
    ranges = np.sort(ranges[ranges > _DITHER])
    if not len(ranges):
        return True
    hiss = min(2 * ranges[len(ranges) // 4], _LOUDEST_HISS)  # Speech, however soft, rises over it.
    sound_seconds = np.count_nonzero(ranges > hiss) * _FRAME_SECONDS
    return bool(sound_seconds < min(_LEAST_SOUND_SECONDS, clip.duration / 2))
