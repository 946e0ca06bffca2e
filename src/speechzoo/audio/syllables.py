"""Finding spoken syllables in a spectrogram: peaks of a voice whose pitch glides.

The pitch of notes holds or jumps, and drums and noise have none. About half of speech's peaks
glide, which is plenty to tell which channel a voice is on.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples

RATE = 4_000  # Enough for the harmonics that carry a voice.
HOP = 80  # A frame is 20 ms.
BAND = slice(16, 120)  # The bins from 250 to 1,875 Hz, which telephones pass too.
FLOOR = 1e-4  # About what 16-bit rounding leaves in a bin.
REACH = 4
"""The frames on each side of a peak that belong to its syllable."""

_WINDOW = np.hanning(2 * HOP).astype(np.float32)
_FFT = 256
_PAUSE = 13
"""The frames within which the sound falls away, on each side of a peak."""
_PITCH_STEP = 0.0125
_LOG_BINS = 180 * (1 + _PITCH_STEP) ** np.arange(190) * _FFT / RATE - 3
_MOST_STEPS = 6
_GLIDE = 0.015
"""The least change of pitch from one frame to the next, which a gentle vibrato stays under."""


def spectrogram(samples: Samples) -> NDArray[np.complex64]:
    """`[samples, channels]` at `RATE` as `[channels, frames, bins]`."""
    frames = sliding_window_view(samples.T, len(_WINDOW), axis=1)[:, ::HOP]
    return np.fft.rfft(frames * _WINDOW, _FFT).astype(np.complex64, copy=False)


def harmonics(magnitudes: Samples) -> Samples:
    """Each frame's ripple of harmonics as a unit vector, which gain and filters hardly change."""
    root = np.sqrt(magnitudes)
    return _unit(2 * root[..., 3:-3] - root[..., :-6] - root[..., 6:])


def find_syllables(level: Samples, ripple: Samples, among: slice) -> tuple[NDArray[np.intp], int]:
    """A frame in the glide of each of one channel's syllables, and its count of other peaks."""
    peaks = _peaks(level, among)
    offsets = np.arange(-REACH, REACH + 1)
    glides = _glides(ripple[peaks[:, None] + offsets])
    nearest = offsets[1:-1][np.argmax(glides / (1 + abs(offsets[1:-1])), axis=1)]
    spoken = (peaks + nearest)[glides.any(axis=1)]
    is_chance = len(spoken) == 1 and len(peaks) > 4
    return spoken[:0] if is_chance else spoken, len(peaks) - len(spoken)


def _peaks(level: Samples, among: slice) -> NDArray[np.intp]:
    frames = np.arange(len(level))[among]
    highest = level[frames[:, None] + np.arange(1 - REACH, REACH)].max(axis=1)
    frames = frames[(level[frames] == highest) & (highest > 3 * FLOOR)]
    before = level[frames[:, None] - np.arange(_PAUSE)].min(axis=1)
    after = level[frames[:, None] + np.arange(_PAUSE)].min(axis=1)
    return np.compress(level[frames] > 1.6 * np.maximum(before, after), frames)


def _glides(ripple: Samples) -> NDArray[np.bool_]:
    """Whether the harmonics of `[peaks, frames, bins]` move one way through each inner frame."""
    below, fraction = _LOG_BINS.astype(int), np.float32(_LOG_BINS % 1)
    by_pitch = _unit(ripple[..., below] * (1 - fraction) + ripple[..., below + 1] * fraction)
    earlier = by_pitch[:, :-1, _MOST_STEPS:-_MOST_STEPS]
    later = sliding_window_view(by_pitch[:, 1:], earlier.shape[2], axis=2)
    likeness = np.einsum("pfb,pfsb->pfs", earlier, later)  # [peaks, frames, shifts]
    # The shifts near the best one, weighted, place it between two steps.
    weights = np.maximum(0, likeness - 0.8 * likeness.max(axis=2, keepdims=True)) + 1e-9
    change = weights @ np.arange(-_MOST_STEPS, _MOST_STEPS + 1) / weights.sum(axis=2) * _PITCH_STEP
    direction = np.sign(change) * (abs(change) > _GLIDE) * (likeness.max(axis=2) > 0.6)
    return np.asarray(direction[:, :-1] * direction[:, 1:] > 0)


def _unit(vectors: Samples) -> Samples:
    lengths = np.sqrt(np.einsum("...b,...b", vectors, vectors))
    unit: Samples = vectors / (lengths[..., None] + 1e-12)
    return unit
