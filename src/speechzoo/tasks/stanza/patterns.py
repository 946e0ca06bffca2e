"""The tokenizer's hand-written knowledge: character flags, lexicon matches and addresses.

Every function takes normalised text, in which the only whitespace is a single space, or a newline
after each paragraph.
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from speechzoo.tasks.stanza.lookups import Lookup, code_points

WORD, PREFIX, SUFFIX = 1, 2, 4
"""What a piece of text is in the lexicon, as bits."""

CHARACTER_FLAGS: dict[str, Callable[[str], bool]] = {
    "space_before": " ".__eq__,
    "capitalized": str.isupper,
    "numeric": str.isdecimal,
}
PARAGRAPH_FLAGS = ("end_of_para", "start_of_para")
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
SPAN_FLAGS = {
    "labeled_field": r"\b[A-Z][A-Za-z]*(?: [A-Z][A-Za-z]*){0,2} ?:",
    "phone_id": r"\(\d{3}\) ?\d{3}-\d{4}|\b(?:\d{3}-\d{3}-\d{4}|x\d{3,5})\b",
    "date_pattern": rf"\b(?:\d\d?/\d\d?/\d{{2,4}}|(?:{_MONTH}) \d\d?,? \d{{4}})\b",
    "currency": r"\$ ?\d[\d,]*(?:\.\d+)?",
}

_ATOM = r"[a-z0-9!#$%&'*+/=?^_`{|}~-]"
_QUOTED = r'"(?:[\x01-\x08\x0e-\x1b!#-\[\]-\x7f]|\\[\x01-\x09\x0e-\x7f]){0,64}"'
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_LITERAL = r"[a-z0-9-]*[a-z0-9]:(?:[\x01-\x08\x0e-\x1b!-\x7f]|(?<=\\) ){1,255}"
_DOMAIN = rf"(?:(?:{_LABEL}\.)+{_LABEL}|\[(?:{_OCTET}\.){{3}}(?:{_OCTET}|{_LITERAL})\])"
_WEB = r"(?:https?://(?:www\.|(?!www))|www\.)[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_ENDING = r"\.(?:gov|org|edu|net|com?)"
_HINT = re.compile(rf"@|://|www\.|{_ENDING}\.")


def _address(mailbox_guard: str, host_guard: str) -> re.Pattern[str]:
    mailbox = rf"(?:{mailbox_guard}{_ATOM}++(?:\.{_ATOM}++)*+|{_QUOTED})"
    site = rf"(?:{_WEB}|{host_guard}[A-Za-z0-9]++{_ENDING})"
    return re.compile(rf'{mailbox}@{_DOMAIN}|{site}\.[^\s"]{{2,}}')


# The original tries every start within a run of letters, which takes quadratic time. A match
# from the middle of a run implies one from its start, so the search skips the middle.
_ADDRESS_ANYWHERE = _address(rf"(?<!{_ATOM})(?<!{_ATOM}\.)", r"(?<![A-Za-z0-9])")
_ADDRESS_HERE = _address("", "")


def addresses(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The e-mail addresses and URLs of one paragraph, each of which is one token."""
    if not _HINT.search(text, start, end):
        return
    match = _ADDRESS_ANYWHERE.search(text, start, end)
    while match:
        yield match.span()
        at = match.end()  # here a run may well go on, because its start is taken
        match = (
            _ADDRESS_HERE.match(text, at, end)
            or (_ADDRESS_HERE.match(text, at + 1, end) if text.startswith(".", at) else None)
            or _ADDRESS_ANYWHERE.search(text, at, end)
        )


def flag(name: str, text: str) -> NDArray[np.bool_]:
    """One of `CHARACTER_FLAGS` or `SPAN_FLAGS`, for each character."""
    if name in CHARACTER_FLAGS:
        codes = code_points(text)
        present = np.zeros(codes.max() + 1, bool)
        present[codes] = True
        distinct = np.flatnonzero(present)
        present[distinct] = [CHARACTER_FLAGS[name](chr(code)) for code in distinct.tolist()]
        return present[codes]
    flags = np.zeros(len(text), bool)
    for match in re.finditer(SPAN_FLAGS[name], text):
        flags[match.start() : match.end()] = True
    return flags


def lexicon_flags(text: str, lexicon: Lookup[int], reach: int) -> NDArray[np.bool_]:
    """Whether a word of 2, 3, ... characters starts at each one, then whether one ends there."""
    look_up = functools.cache(lambda piece: lexicon.get(piece, 0))
    lowered: Sequence[str] = [character.lower() for character in text]
    flags = np.zeros((len(text), 2 * reach), bool)
    for at, character in enumerate(text):  # the character itself keeps its case
        piece = character
        for column, following in enumerate(lowered[at + 1 : at + 1 + reach]):
            piece += following
            if (kinds := look_up(piece)) & WORD:
                flags[at, column] = True
            if not kinds & PREFIX:
                break
        piece = character
        for column, preceding in enumerate(reversed(lowered[max(at - reach, 0) : at]), reach):
            piece = preceding + piece
            if (kinds := look_up(piece)) & WORD:
                flags[at, column] = True
            if not kinds & SUFFIX:
                break
    return flags
