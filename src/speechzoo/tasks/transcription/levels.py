"""Cutting a long recording where its level drops, for a model that comes with no VAD.

Level cannot tell quiet speech from noise, so nothing but digital silence is left out. Where there
is no pause, as under music, the pieces overlap.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.tasks.transcription.pieces import Floats, Piece

_SILENCE = 1e-6  # a thirtieth of a 16-bit step: zeros, and what a resampler makes of them
_SILENCE_SECONDS = 0.25  # a noise gate or a lost packet leaves less than this inside a word
_PAUSE_DB = 25  # below the loud frames nearby
_PAUSE_SECONDS = 0.2  # longer than the closure of a "p" or a "t"
_CLEAR_PAUSE_SECONDS = 0.5  # most often the end of a sentence
_LEAST_SECONDS = 4  # the shortest piece to aim for, and the overlap: context for the model


class _Cut(NamedTuple):
    """How many samples at the front are a piece, and after how many the next one starts."""

    length: int
    advance: int


def cut_by_level(
    blocks: Iterable[Floats], hop: int, rate: int, max_seconds: float
) -> Iterator[Piece]:
    """Pieces of at most `max_seconds`. Two that overlap start a whole number of `hop`s apart."""
    most = int(max_seconds * rate)
    samples, position = np.zeros(0, np.float32), 0
    unread = iter(blocks)
    while True:
        while len(samples) <= most and (block := next(unread, None)) is not None:
            samples = np.concatenate([samples, block])
        if not len(samples):
            return
        window, is_last = samples[:most], len(samples) <= most
        cut = _at_silence(window, rate, is_last)
        if cut is None:
            cut = _Cut(len(window), len(window)) if is_last else _at_pause(window, hop, rate)
        if cut.length:
            yield Piece(position, samples[: cut.length])
        samples, position = samples[cut.advance :], position + cut.advance


def _at_silence(window: Floats, rate: int, is_last: bool) -> _Cut | None:
    """Up to the first digital silence, or past the one at the front."""
    least = int(_SILENCE_SECONDS * rate)
    starts, stops = _runs(np.abs(window) < _SILENCE, least)
    if not len(starts):
        return None
    start, stop = int(starts[0]), int(stops[0])
    if start:
        return _Cut(start, start)
    goes_on = stop == len(window) and not is_last
    return _Cut(0, stop - least if goes_on else stop)  # keep enough to know the rest by


def _at_pause(window: Floats, hop: int, rate: int) -> _Cut:
    """At the first clear pause, else at the longest, else with an overlap."""
    power = window[: len(window) // hop * hop].reshape(-1, hop).var(1, dtype=np.float64)
    per_second = rate / hop
    least = min(int(_LEAST_SECONDS * per_second), len(power) // 3)
    pause = max(int(_PAUSE_SECONDS * per_second), 1)

    is_quiet = power < np.quantile(power, 0.95) / 10 ** (_PAUSE_DB / 10)
    is_quiet[:least] = False
    starts, stops = _runs(is_quiet, pause)
    if not len(starts):
        return _Cut(len(window), (len(power) - least) * hop)

    chosen = np.argmax(np.minimum(stops - starts, _CLEAR_PAUSE_SECONDS * per_second))
    start, stop = starts[chosen], stops[chosen]
    quietest = start + np.argmin(sliding_window_view(power[start:stop], pause).sum(1))
    middle = int(quietest + pause // 2) * hop
    return _Cut(middle, middle)


def _runs(flags: NDArray[np.bool_], least: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of `least` or more true flags starts and stops."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    is_long = stops - starts >= least
    return starts[is_long], stops[is_long]
