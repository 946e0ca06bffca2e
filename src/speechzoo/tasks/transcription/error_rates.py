"""Word and character error rates: the edit distance to a reference, over its length."""

import re
import unicodedata
from dataclasses import dataclass

_CHANNEL_LABEL = re.compile(r"\[channel \d+\]")
_APOSTROPHES = re.compile("[’ʼ]")
_QUOTATION_MARK = re.compile(r"(?<!\S)'+|'+(?!\S)")  # an apostrophe at either end of a word


@dataclass(frozen=True)
class ErrorCounts:
    """Substitutions, deletions and insertions, and the length of the reference.

    Add counts with `+` to get a corpus's rates. The mean of its files' rates would give a short
    file the weight of a long one.
    """

    word_errors: int = 0
    words: int = 0
    character_errors: int = 0
    characters: int = 0

    @property
    def wer(self) -> float | None:
        """The word error rate, which insertions can take past 1. None for an empty reference."""
        return self.word_errors / self.words if self.words else None

    @property
    def cer(self) -> float | None:
        """The character error rate. The space between two words counts as a character."""
        return self.character_errors / self.characters if self.characters else None

    def __add__(self, other: "ErrorCounts") -> "ErrorCounts":
        return ErrorCounts(
            self.word_errors + other.word_errors,
            self.words + other.words,
            self.character_errors + other.character_errors,
            self.characters + other.characters,
        )


def count_errors(reference: str, hypothesis: str) -> ErrorCounts:
    """Compare a model's text with the right one, after `normalise` on both."""
    from rapidfuzz.distance import Levenshtein

    reference, hypothesis = normalise(reference), normalise(hypothesis)
    words = reference.split()
    return ErrorCounts(
        word_errors=Levenshtein.distance(words, hypothesis.split()),
        words=len(words),
        character_errors=Levenshtein.distance(reference, hypothesis),
        characters=len(reference),
    )


def normalise(text: str) -> str:
    """Unicode NFKC, lower case, and one space for each run of punctuation and white space.

    An apostrophe inside a word stays, as do accents, digits and symbols: "2" is not "two".
    A label such as `[channel 1]` goes.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _CHANNEL_LABEL.sub(" ", text)
    text = "".join(map(_without_punctuation, _APOSTROPHES.sub("'", text)))
    return " ".join(_QUOTATION_MARK.sub("", text).split())


def _without_punctuation(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":  # invisible, such as a soft hyphen or a byte-order mark
        return ""
    return " " if category.startswith("P") and character != "'" else character
