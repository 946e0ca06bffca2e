"""Checking what callers hand to the task."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TypeVar

from speechzoo.errors import InputError

_BREAKS_A_COLUMN = re.compile(r"[\t\r\n]")
_READ_SIZE = 1 << 16

_Item = TypeVar("_Item")


def as_list(items: Iterable[_Item], what: str, hint: str = "") -> list[_Item]:
    """Any ordered collection but a string, which would silently fall apart into characters."""
    if isinstance(items, str | bytes | Mapping | Set) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list, not {_describe(items)}. {hint}".strip())
    return list(items)


def as_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        hint = "Decode it first." if isinstance(text, bytes) else "Pass the text itself."
        raise InputError(f"{what} must be a string, not {_describe(text)}. {hint}")
    return text


def as_words(words: Iterable[str], what: str) -> list[str]:
    result = as_list(words, what, "Split it into words, or give raw text to annotate().")
    for number, word in enumerate(result, 1):
        if not isinstance(word, str) or not word or _BREAKS_A_COLUMN.search(word):
            raise InputError(
                f"{what} has {_describe(word)} as word {number}. A word is a string that is not "
                "empty and holds no tab or line break."
            )
    return result


def as_tags(tags: Iterable[str | None], count: int, what: str) -> list[str | None]:
    result = as_list(tags, what, "Give one tag for each word.")
    if len(result) != count:
        raise InputError(f"{what} has {len(result)} tags for {count} words. Give one for each.")
    for tag in result:
        if tag is not None and not isinstance(tag, str):
            raise InputError(f"{what} holds {_describe(tag)}. A tag is a string such as 'NOUN'.")
    return [None if tag in ("", "_") else tag for tag in result]


def pieces_of(source: object) -> Iterator[str]:
    """A string, an open text file or an iterable of strings, in pieces of bounded size."""
    if hasattr(source, "read"):
        while piece := as_text(source.read(_READ_SIZE), "What the file gives"):
            yield piece
        return
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        source = [source]
    for item in source:
        text = as_text(item, "Each piece of the text")
        for start in range(0, len(text), _READ_SIZE):
            yield text[start : start + _READ_SIZE]


def _describe(value: object) -> str:
    return f"{type(value).__name__} {reprlib.repr(value)}"
