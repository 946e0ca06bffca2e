"""Finding paragraphs, and normalising their whitespace without losing track of offsets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speechzoo.tasks.stanza.batching import Integers, lengths_of, ranges, starts_of
from speechzoo.tasks.stanza.lookups import code_points, from_code_points

SPACES = re.compile(r"[\s\x80-\x9f]*")

_BLANK_LINE = re.compile(r"\n[\s\x80-\x9f]*\n")
_IS_SPACE = np.array([chr(code).isspace() or 0x80 <= code <= 0x9F for code in range(0x3002)])
_RETURN, _NEWLINE, _SPACE = b"\r\n "


@dataclass(frozen=True)
class Passage:
    """A text, or as much of a longer one as is held at a time.

    Attributes:
        offset: Where it starts in the whole text.
        resumed: It starts within a paragraph.
        final: The text ends with it.
    """

    text: str
    offset: int = 0
    resumed: bool = False
    final: bool = True

    @property
    def start(self) -> int:
        """Past the byte-order mark, if the whole text has one."""
        return int(self.offset == 0 and self.text.startswith("\ufeff"))


@dataclass(frozen=True)
class Paragraphs:
    """The paragraphs of some passages, as the tokenizer reads them.

    Attributes:
        text: Each paragraph with its whitespace reduced to single spaces, and then a newline.
        origins: For each character of `text`, its place in its passage.
        starts: Where each paragraph starts in `text`.
        lengths: Without the newline.
        owners: Which passage each paragraph is from.
        offsets: Where each paragraph starts in its passage.
    """

    text: str
    origins: Integers
    starts: Integers
    lengths: Integers
    owners: Integers
    offsets: Integers


def find_paragraphs(passages: Sequence[Passage], skip_newlines: bool) -> Paragraphs | None:
    """None if all is blank. `skip_newlines` joins lines without a space, as Chinese needs."""
    found = [
        (owner, offset, text + "\n")
        for owner, passage in enumerate(passages)
        for offset, text in _split(passage)
    ]
    if not found:
        return None
    owners, offsets, texts = zip(*found, strict=True)
    sizes = lengths_of(texts)
    codes = code_points("".join(texts))
    closes = np.zeros(len(codes), bool)
    closes[np.cumsum(sizes) - 1] = True
    origins = ranges(np.array(offsets), sizes)
    if skip_newlines:
        breaks = (codes == _NEWLINE) & ~closes
        breaks[:-1] |= breaks[1:] & (codes[:-1] == _RETURN)
        codes, closes, origins = codes[~breaks], closes[~breaks], origins[~breaks]

    spaces = _IS_SPACE.take(codes, mode="clip") & ~closes
    keep = np.ones(len(codes), bool)
    keep[1:] = ~(spaces[1:] & spaces[:-1])
    text = from_code_points(np.where(spaces, np.uint32(_SPACE), codes)[keep])
    sizes = np.diff(np.flatnonzero(closes[keep]), prepend=-1)
    return Paragraphs(
        text, origins[keep], starts_of(sizes), sizes - 1, np.array(owners), np.array(offsets)
    )


def _split(passage: Passage) -> Iterator[tuple[int, str]]:
    start, size = passage.start, len(passage.text)
    breaks = [match.span() for match in _BLANK_LINE.finditer(passage.text)]
    for end, following in [*breaks, (size, size)]:
        if text := passage.text[start:end].rstrip():
            yield start, text
        start = following
