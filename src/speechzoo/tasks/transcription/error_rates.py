"""Word and character error rates: the edit distance to a reference, over its length."""

import functools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from speechzoo.tasks.transcription.scripts import UNSPACED

_INVISIBLE = "Cf"  # Unicode's category of soft hyphens and byte-order marks
_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]]*\]")
_NEEDLESS_SPACE = re.compile(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})")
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


def count_errors(reference: str, hypothesis: str, language: str | None = None) -> ErrorCounts:
    """Compare a model's text with the right one, after `normalise` on both.

    Args:
        language: The texts' code. By default, a reference is English if its letters are a to z.
    """
    from rapidfuzz.distance import Levenshtein

    if language is None and all(letter.isascii() for letter in reference if letter.isalpha()):
        language = "en"
    reference, hypothesis = normalise(reference, language), normalise(hypothesis, language)
    words = _words(reference)
    return ErrorCounts(
        word_errors=Levenshtein.distance(words, _words(hypothesis)),
        words=len(words),
        character_errors=Levenshtein.distance(reference, hypothesis),
        characters=len(reference),
    )


def normalise(text: str, language: str | None = None) -> str:
    """Unicode NFKC, lower case, no tags, and one space for each run of punctuation and spaces.

    Tags are such as `<COMMA>`, `[noise]` and `[channel 1]`. An apostrophe inside a word stays, as
    do accents, digits and symbols. A script that needs no spaces gets none.

    English first goes through the rules of Whisper's authors, which write numbers as digits, spell
    out contractions and titles, take American spellings, and drop accents, "uh" and "um".
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    text = "".join(each for each in text if unicodedata.category(each) != _INVISIBLE)
    text = _APOSTROPHES.sub("'", _TAG.sub(" ", text))
    if language == "en":
        text = _english_rules()(_QUOTATION_MARK.sub("", text))
        return " ".join(word for word in text.split() if any(map(str.isalnum, word)))
    text = "".join(map(_without_punctuation, text))
    return _NEEDLESS_SPACE.sub("", " ".join(_QUOTATION_MARK.sub("", text).split()))


@functools.cache
def _english_rules() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    rules: Callable[[str], str] = EnglishTextNormalizer()
    return rules


def _words(text: str) -> list[str]:
    """In a script with no spaces, each character counts as a word, as in Whisper's paper."""
    return UNSPACED.sub(r" \g<0> ", text).split()


def _without_punctuation(character: str) -> str:
    is_punctuation = unicodedata.category(character).startswith("P") and character != "'"
    return " " if is_punctuation else character
