"""What transcription returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """A word, and when it is spoken: seconds from the start of the recording, to 0.01."""

    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Transcript:
    """The text of a recording, and its words in order. Both are empty if nothing was heard."""

    text: str
    words: list[Word]

    def __str__(self) -> str:
        return self.text
