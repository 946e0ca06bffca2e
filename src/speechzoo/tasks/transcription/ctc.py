"""Greedy CTC decoding: take each frame's best label, merge repeats, and drop the blanks.

A label's *spelling* is what it writes: nothing for the blank, and a space for the word delimiter.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from speechzoo.tasks.transcription.pieces import Floats
from speechzoo.tasks.transcription.transcript import Transcript, Word, mean_confidence, word_time


@dataclass(frozen=True)
class BestPath:
    """Each frame's best label and its probability, from the sample at `position` on."""

    position: int
    labels: NDArray[np.intp]
    probabilities: Floats

    @classmethod
    def of(cls, position: int, probabilities: Floats) -> Self:
        """From `[frames, labels]`."""
        return cls(position, probabilities.argmax(1), probabilities.max(1))


def decode(
    path: BestPath, spellings: Sequence[str], *, start: float, step: float, limit: float
) -> Transcript:
    """The text, and its words.

    Args:
        start: When the first frame starts, in seconds.
        step: The time from one frame to the next.
        limit: When the audio ends.
    """
    letters = list(_letters(path.labels.tolist(), spellings))
    words = []
    for word in _words(letters):
        frames = [frame for letter in word for frame in letter.frames]
        words.append(
            Word(
                text="".join(letter.text for letter in word).strip(),
                start=word_time(start + frames[0] * step, limit),
                end=word_time(start + (frames[-1] + 1) * step, limit),
                confidence=mean_confidence(path.probabilities[frames].tolist()),
            )
        )
    return Transcript("".join(letter.text for letter in letters).strip(), words)


def merge_overlaps(
    paths: Iterable[BestPath], spellings: Sequence[str], hop: int
) -> Iterator[BestPath]:
    """Join each path to the one before if they overlap, which they must do by whole frames."""
    writes = np.array([bool(spelling) for spelling in spellings])
    held: BestPath | None = None
    for path in paths:
        if held is not None and path.position < held.position + len(held.labels) * hop:
            held = _merge(held, path, (path.position - held.position) // hop, writes)
            continue
        if held is not None:
            yield held
        held = path
    if held is not None:
        yield held


def _merge(first: BestPath, second: BestPath, offset: int, writes: NDArray[np.bool_]) -> BestPath:
    """Change over at a frame where both write the same letter, so none is lost or doubled.

    Of those frames, the one nearest the overlap's middle is where both heard the most context.
    """
    shared = min(len(first.labels) - offset, len(second.labels))
    ours, theirs = first.labels[offset : offset + shared], second.labels[:shared]
    agreed = np.flatnonzero((ours == theirs) & writes[ours])
    change = shared // 2
    if len(agreed):
        change = int(agreed[np.argmin(np.abs(agreed - change))])
    return BestPath(
        first.position,
        np.concatenate([first.labels[: offset + change], second.labels[change:]]),
        np.concatenate([first.probabilities[: offset + change], second.probabilities[change:]]),
    )


@dataclass(frozen=True)
class _Letter:
    text: str
    frames: range


def _letters(labels: list[int], spellings: Sequence[str]) -> Iterator[_Letter]:
    frame = 0
    for spelling, repeats in itertools.groupby(spellings[label] for label in labels):
        count = len(list(repeats))
        if spelling:
            yield _Letter(spelling, range(frame, frame + count))
        frame += count


def _words(letters: Iterable[_Letter]) -> Iterator[list[_Letter]]:
    """A space ends a word. So does a letter that brings its own, as a phoneme does."""
    word: list[_Letter] = []
    for letter in letters:
        if not letter.text.isspace():
            word.append(letter)
        if word and letter.text[-1].isspace():
            yield word
            word = []
    if word:
        yield word
