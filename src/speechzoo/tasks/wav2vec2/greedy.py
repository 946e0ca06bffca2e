"""Greedy CTC decoding: take each frame's best label, merge repeats, and drop the blanks.

A label's *spelling* is what it writes: nothing for the blank, and a space for the word delimiter.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from speechzoo.tasks.silero_vad.scoring import Floats
from speechzoo.tasks.transcription.transcript import Transcript, Word, mean_confidence, word_time


def decode(
    probabilities: Floats, spellings: Sequence[str], *, start: float, step: float, limit: float
) -> Transcript:
    """The text of `[frames, labels]`, and its words.

    Args:
        start: When the first frame starts, in seconds.
        step: The time from one frame to the next.
        limit: When the audio ends.
    """
    letters = list(_letters(probabilities.argmax(1).tolist(), spellings))
    words = []
    for word in _words(letters):
        frames = [frame for letter in word for frame in letter.frames]
        words.append(
            Word(
                text="".join(letter.text for letter in word).strip(),
                start=word_time(start + frames[0] * step, limit),
                end=word_time(start + (frames[-1] + 1) * step, limit),
                confidence=mean_confidence(probabilities[frames].max(1).tolist()),
            )
        )
    return Transcript("".join(letter.text for letter in letters).strip(), words)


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
