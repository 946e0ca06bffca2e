"""Silencing a talker's channel while it only overhears another's, so that no word comes twice."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples
from speechzoo.audio.syllables import HOP, RATE

Flags = NDArray[np.bool_]
_Value = TypeVar("_Value", np.float32, np.bool_)

_HEADROOM = 5
"""The decibels by which a channel must exceed what leaks into it, to hold a sound of its own."""

# In frames of 20 ms:
_ONSET = 3
_TAIL = 12
"""How long a room prolongs what leaks."""
_CONSONANT = 5
"""How far a word's soft sounds reach on each side of its loud ones."""
_PAUSE = 20
"""Twice this between two of a talker's loud sounds is still one turn."""


class Leak(NamedTuple):
    """How the talker of the channel `source` is heard on another, as crosstalk or as an echo."""

    source: int
    loss: int
    """In decibels."""
    delay: int
    """In frames."""


def overheard_frames(levels: Samples, channel: int, leaks: list[Leak]) -> Flags:
    """Where leaks explain all that a channel holds, given the levels of `[channels, frames]`."""
    leaked = np.zeros(levels.shape[1], np.float32)
    for leak in leaks:
        source = _greatest(levels[leak.source], leak.delay + _TAIL, _ONSET - leak.delay)
        leaked = np.maximum(leaked, source * 10 ** ((_HEADROOM - leak.loss) / 20))
    is_explained = levels[channel] <= leaked
    # The noise in the other talker's short pauses must not pass for a word.
    is_own = ~is_explained & (levels[channel] > _greatest(leaked, _TAIL, _TAIL) / 2)
    is_far = ~_greatest(is_own, _PAUSE, _PAUSE)
    is_between_turns = _greatest(is_far, _PAUSE - _CONSONANT, _PAUSE - _CONSONANT)
    overheard: Flags = is_explained & is_between_turns
    return overheard


def silenced(samples: Samples, first: int, sample_rate: int, frames: Flags) -> Samples:
    """Fade out the flagged frames, in samples that begin at number `first`."""
    places = (first + np.arange(len(samples))) * (RATE / HOP / sample_rate) - 1
    start = max(0, min(int(places[0]), len(frames) - 1))
    kept = ~frames[start : int(places[-1]) + 2]
    gains = np.interp(places, start + np.arange(len(kept)), kept)
    faded: Samples = samples * gains.astype(np.float32)
    return faded


def _greatest(values: NDArray[_Value], before: int, after: int) -> NDArray[_Value]:
    """Each frame's greatest value from `before` it to `after` it, which may be negative."""
    padded = np.pad(values, (before, max(after, 0)))
    greatest: NDArray[_Value] = sliding_window_view(padded, before + after + 1).max(axis=1)
    return greatest[: len(values)]
