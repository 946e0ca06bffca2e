"""Cutting a long recording where a VAD finds pauses, while holding little more than one piece."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_LEAST_SHARE = 1 / 3  # of the longest piece: shorter ones give the model less context
_GAP_SECONDS = 2.0  # a pause this long always ends a piece, and is left out
_MARGIN_SECONDS = 0.5  # of such a pause, this much stays at each side of the speech
_SPEECH = 0.35  # the VAD's own threshold for the end of speech: in doubt, keep the audio


class Piece(NamedTuple):
    """Part of a recording, and the position of its first sample."""

    position: int
    samples: Floats


def cut_at_pauses(
    scored: Iterable[tuple[Floats, Floats]], frame: int, rate: int, max_seconds: float
) -> Iterator[Piece]:
    """The pieces that hold speech.

    `scored` holds consecutive blocks, and the probability of speech in each `frame` samples.
    """
    per_second = rate / frame
    samples = scores = np.zeros(0, np.float32)
    position = 0
    blocks = iter(scored)
    while True:
        while len(scores) <= max_seconds * per_second and (block := next(blocks, None)):
            samples = np.concatenate([samples, block[0]])
            scores = np.concatenate([scores, block[1]])
        if not len(scores):
            return
        count, has_speech = _next_cut(scores, per_second, max_seconds)
        if has_speech:
            yield Piece(position, samples[: count * frame])
        position += count * frame
        samples, scores = samples[count * frame :], scores[count:]


def _next_cut(scores: Floats, per_second: float, max_seconds: float) -> tuple[int, bool]:
    """How many frames to take from the front, and whether they are worth transcribing."""
    most, least, gap, margin = (
        int(seconds * per_second)
        for seconds in (max_seconds, max_seconds * _LEAST_SHARE, _GAP_SECONDS, _MARGIN_SECONDS)
    )
    is_last, scores = len(scores) <= most, scores[:most]
    speech = np.flatnonzero(scores >= _SPEECH)
    if not len(speech):
        return len(scores) if is_last else most - margin, False
    if speech[0] > margin:
        return int(speech[0]) - margin, False

    starts = speech + 1  # A pause follows each frame of speech; most are empty.
    lengths = np.append(speech[1:], len(scores)) - starts
    if (lengths >= gap).any():
        return int(starts[np.argmax(lengths >= gap)]) + margin, True
    if is_last:
        return len(scores), True
    middles = starts + lengths // 2
    for candidates in (lengths * (middles >= least), lengths):
        if candidates.any():
            return int(middles[np.argmax(candidates)]), True
    return least + int(np.argmin(scores[least:])), True  # No pause at all: the least sure frame.
