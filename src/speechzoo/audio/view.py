"""A repaired reading of a file whose header would mislead libsndfile."""

import io
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any


@dataclass
class Repair:
    """How to present a file to its decoder. By default, as it is."""

    start: int = 0
    size: int | None = None
    patches: dict[int, bytes] = field(default_factory=dict)
    frames: int | None = None
    """The true length, where libsndfile would only estimate it."""
    caveat: str = ""
    """Something the user should hear about the file, as the end of a sentence."""
    has_tracks: bool = False
    """Whether it is an Ogg file of several streams side by side, as a video is."""
    restarts: bool | None = None
    """Whether its timestamps start again, once a decoder has had to find out."""
    marks: dict[int, int] = field(default_factory=dict)
    """In an MP3, where each run of frames begins, as far as seeks have had to find out."""
    file_state: Hashable = None
    """Which long file this is for, as it now is. What is learnt of it serves all its segments."""


class RepairedView(io.RawIOBase):
    """`size` bytes of `file` from `start`, with `patches` laid over them and zeros past its end.

    The file itself is not changed.
    """

    def __init__(
        self, file: IO[bytes], start: int, size: int, patches: Mapping[int, bytes]
    ) -> None:
        self.file = file
        self._start = start
        self._size = size
        self._patches = patches
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        first = self._start + self._position
        self.file.seek(first)
        data = bytearray(self.file.read(count).ljust(count, b"\0"))
        for offset, patch in self._patches.items():
            low, high = max(offset, first), min(offset + len(patch), first + count)
            if low < high:
                data[low - first : high - first] = patch[low - offset : high - offset]
        buffer[0:count] = data
        self._position += count
        return count
