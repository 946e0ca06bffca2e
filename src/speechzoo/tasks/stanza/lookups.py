"""Vocabularies and dictionaries: plain data that is ready at once, however large."""

import json
import zlib
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

PAD, UNKNOWN, START, END = range(4)

_ENTRIES_PER_LINE = 16

_Value = TypeVar("_Value")
_Default = TypeVar("_Default")


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def from_code_points(codes: NDArray[np.uint32]) -> str:
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


class Alphabet:
    """Turns a whole text into character ids in one step."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        codes = [ord(character) for character in ids]
        self._ids = np.full(max(codes, default=0) + 2, UNKNOWN, np.int64)
        self._ids[codes] = list(ids.values())

    def encode(self, text: str) -> NDArray[np.int64]:
        return self._ids.take(code_points(text), mode="clip")


class Lookup(Generic[_Value]):
    """A mapping from strings, stored as JSON Lines.

    Each line is an object. A key is on the line that the CRC-32 of its UTF-8 gives, modulo the
    number of lines, so a look-up parses one short line and loading parses nothing.
    """

    def __init__(self, data: bytes) -> None:
        self._lines = data.split(b"\n")[:-1]
        self._parsed: list[dict[str, _Value] | None] = [None] * len(self._lines)

    @staticmethod
    def dump(entries: Mapping[str, object]) -> bytes:
        count = len(entries) // _ENTRIES_PER_LINE + 1
        lines: list[dict[str, object]] = [{} for _ in range(count)]
        for key, value in entries.items():
            lines[_checksum(key) % count][key] = value
        return b"".join(map(dump_json, lines))

    def get(self, key: str, default: _Default) -> _Value | _Default:
        line = _checksum(key) % len(self._lines)
        if (entries := self._parsed[line]) is None:
            entries = self._parsed[line] = json.loads(self._lines[line].decode())
        return entries.get(key, default)


def dump_json(value: object) -> bytes:
    """One line of UTF-8. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


def _checksum(key: str) -> int:
    return zlib.crc32(key.encode("utf-8", "surrogatepass"))
