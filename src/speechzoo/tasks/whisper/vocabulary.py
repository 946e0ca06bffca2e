"""Tokens to words. A token is bytes, and may hold any part of a character."""

import codecs
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from speechzoo.tasks.transcription.scripts import UNSPACED

# GPT-2's alphabet: a byte that prints stands for itself, and the others follow in order from 256.
_PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTING} | {
    chr(256 + index): byte for index, byte in enumerate(sorted({*range(256)} - {*_PRINTING}))
}

_OPENING = ("Ps", "Pi")  # Unicode's categories of brackets and quotation marks


class Spelled(NamedTuple):
    """Whole characters.

    Attributes:
        text: It begins with a space if there is one before it.
        tokens: The positions of the tokens that are spoken, which punctuation is not.
    """

    text: str
    tokens: range

    @property
    def is_spoken(self) -> bool:
        return any(unicodedata.category(character)[0] not in "PZC" for character in self.text)

    def followed_by(self, later: "Spelled") -> "Spelled":
        start = self.tokens.start if self.is_spoken else later.tokens.start
        stop = later.tokens.stop if later.is_spoken or not self.is_spoken else self.tokens.stop
        return Spelled(self.text + later.text, range(start, stop))


class Vocabulary:
    """`ids` is the content of `vocab.json`. A token that it lacks writes nothing."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._spellings = {token: text for text, token in ids.items()}

    def words(self, tokens: Sequence[int]) -> list[Spelled]:
        """What stands between spaces. Where a script has none, each token's characters."""
        words: list[Spelled] = []
        for part in self._characters(tokens):
            if words and not _starts_word(part, words[-1]):
                words[-1] = words[-1].followed_by(part)
            else:
                words.append(part)
        return _with_lone_punctuation_joined(words)

    def _characters(self, tokens: Sequence[int]) -> Iterator[Spelled]:
        """The shortest runs of tokens that end on a whole character. Stray bytes are left out."""
        utf8 = codecs.getincrementaldecoder("utf-8")("ignore")
        text, first = "", 0
        for stop, token in enumerate(tokens, 1):
            text += utf8.decode(bytes(_BYTES[letter] for letter in self._spellings.get(token, "")))
            pending, _ = utf8.getstate()
            if not pending or stop == len(tokens):
                if text:
                    yield Spelled(text, range(first, stop))
                text, first = "", stop


def spell(text: bytes) -> str:
    """In the alphabet of `vocab.json`."""
    letters = {byte: letter for letter, byte in _BYTES.items()}
    return "".join(letters[byte] for byte in text)


def _starts_word(part: Spelled, before: Spelled) -> bool:
    first, last = part.text[0], before.text[-1]
    if first.isspace():
        return True
    if not (UNSPACED.match(first) or UNSPACED.match(last)) or not before.is_spoken:
        return False
    category = unicodedata.category(first)
    return category in _OPENING or category[0] not in "MP"  # An accent stays on its letter.


def _with_lone_punctuation_joined(words: Sequence[Spelled]) -> list[Spelled]:
    """As in French: "« Oui ! »" is one word. Punctuation with no word at all is nothing."""
    joined: list[Spelled] = []
    for word in words:
        opens = unicodedata.category(word.text.strip()[:1] or " ") in _OPENING
        if joined and not (joined[-1].is_spoken and (word.is_spoken or opens)):
            joined[-1] = joined[-1].followed_by(word)
        else:
            joined.append(word)
    if len(joined) > 1 and not joined[-1].is_spoken:
        joined[-2:] = [joined[-2].followed_by(joined[-1])]
    return [word for word in joined if word.is_spoken]
