"""What transcription returns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean


@dataclass(frozen=True)
class Word:
    """A word, and when it is spoken: seconds from the start of the recording, to 0.01.

    Attributes:
        confidence: The mean probability of its letters, from 0 to 1. It ranks words by doubt,
            and is not the chance that a word is right. Comparisons of words ignore it.
    """

    text: str
    start: float
    end: float
    confidence: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Transcript:
    """The text of a recording, and its words in order. Both are empty if nothing was heard."""

    text: str
    words: list[Word]

    @property
    def confidence(self) -> float | None:
        """The mean of the words' confidence; None if there are no words."""
        known = [word.confidence for word in self.words if word.confidence is not None]
        return mean_confidence(known) if known else None

    def __str__(self) -> str:
        return self.text


def join(parts: Iterable[Transcript]) -> Transcript:
    """The transcripts of consecutive pieces, as one."""
    spoken = [part for part in parts if part.text]
    words = [word for part in spoken for word in part.words]
    return Transcript(" ".join(part.text for part in spoken), words)


def mean_confidence(probabilities: Iterable[float]) -> float:
    return round(fmean(probabilities), 3)


def word_time(seconds: float, limit: float) -> float:
    """A time to the nearest 0.01 s, but never past `limit`, where the audio ends."""
    latest = math.floor(round(limit * 100, 6)) / 100
    return min(round(seconds, 2), latest)
