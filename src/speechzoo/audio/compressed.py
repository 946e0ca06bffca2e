"""Members of gzip and bzip2 archives, in any order, though these decompress only from their start.

Members that are read in order cost one pass, and no room. An archive that has to be started again
is unpacked to a temporary file. One that is started again and again has no room there, and is
refused: each further member would cost another pass.
"""

import contextlib
import functools
import importlib
import io
import re
import shutil
import tempfile
import threading
import weakref
import zlib
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import IO, Any, cast

from speechzoo.audio.view import RepairedView
from speechzoo.errors import UsageError
from speechzoo.files import file_state

ARCHIVE_ERRORS = (OSError, EOFError, zlib.error)
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&": "bz2"}
_MOST_OPEN_ARCHIVES = 16
_MOST_LATEST_MEMBERS = 64
_MOST_LATEST_BYTES = 64_000_000
_MOST_STARTS = 5
_MOST_UNPACKED_BYTES = 4_000_000_000
_BLOCK_BYTES = 1 << 20


def open_archive(path: str | Path) -> IO[bytes]:
    """Open a file, decompressing it if it is gzip or bzip2."""
    with Path(path).open("rb") as file:
        head = file.read(8)
    for signature, module in _COMPRESSIONS.items():
        if re.match(signature, head):
            return cast("IO[bytes]", importlib.import_module(module).open(path))
    return Path(path).open("rb")


class CompressedArchives:
    """The archives that are being read. One thread asks at a time; its member is then its own."""

    def __init__(self) -> None:
        self._streams: dict[Hashable, IO[bytes]] = {}
        """Each where it was left. The one that was read longest ago comes first."""
        self._starts: Counter[Hashable] = Counter()
        self._unpacked = _Unpacked()
        self._latest: dict[Hashable, bytes] = {}
        """The last members that were decompressed, for their further segments."""

    def member(self, path: str, offset: int, size: int) -> io.IOBase:
        """`size` bytes at `offset`, counted after decompression."""
        archive = file_state(path)
        place = (archive, offset, size)
        if place not in self._latest:
            if not (self._unpacked.holds(*place) or self._is_ahead(archive, offset)):
                self._start(path, archive, offset + size)
            if self._unpacked.holds(*place):
                return self._unpacked.view(*place)
            self._make_way(size)
            self._latest[place] = self._read_on(*place)
        return io.BytesIO(self._latest[place])

    def close(self) -> None:
        for stream in self._streams.values():
            stream.close()
        self._streams.clear()
        self._starts.clear()
        self._latest.clear()
        self._unpacked = _Unpacked()

    def _make_way(self, size: int) -> None:
        """Keep the members of a whole batch, which may open each again, unless they are large."""
        while self._latest and (
            len(self._latest) >= _MOST_LATEST_MEMBERS
            or size + sum(map(len, self._latest.values())) > _MOST_LATEST_BYTES
        ):
            del self._latest[next(iter(self._latest))]

    def _is_ahead(self, archive: Hashable, offset: int) -> bool:
        return archive in self._streams and self._streams[archive].tell() <= offset

    def _start(self, path: str, archive: Hashable, end: int) -> None:
        """Go to the start of an archive, of which the first `end` bytes are needed."""
        self._starts[archive] += 1
        if self._starts[archive] > _MOST_STARTS:
            raise UsageError(
                "{path} is compressed, and its recordings are asked for out of order. There is no "
                "room to unpack it in {folder} (4 GB for all shards, or half of the free space). "
                "Unpack it to a plain .tar, or sort the list as the shards are ordered.",
                path=path,
                folder=tempfile.gettempdir(),
            )
        if self._starts[archive] > 1 and end <= _MOST_UNPACKED_BYTES:
            self._unpack(path, archive)
        if archive in self._streams:
            self._streams.pop(archive).close()
        elif len(self._streams) == _MOST_OPEN_ARCHIVES:
            self._streams.pop(next(iter(self._streams))).close()
        self._streams[archive] = open_archive(path)

    def _unpack(self, path: str, archive: Hashable) -> None:
        """As much as is sound and has room. What lies beyond is read from the archive."""
        with contextlib.suppress(*ARCHIVE_ERRORS), open_archive(path) as stream:
            if not self._unpacked.has_room():
                self._unpacked = _Unpacked()
            self._unpacked.add(archive, stream)

    def _read_on(self, archive: Hashable, offset: int, size: int) -> bytes:
        stream = self._streams[archive] = self._streams.pop(archive)
        try:
            stream.seek(offset)
            data = stream.read(size)
            if len(data) < size:
                raise EOFError("the archive ends inside it")
        except ARCHIVE_ERRORS:
            self._streams.pop(archive).close()
            del self._starts[archive]  # It is not the order that makes the next one start again.
            raise
        return data


class _Unpacked:
    """Archives end to end in one temporary file, which lasts as long as any view of it."""

    def __init__(self) -> None:
        self._places: dict[Hashable, range] = {}
        self._size = 0
        self.lock = threading.Lock()

    @functools.cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def has_room(self) -> bool:
        """Asked for each block, since other workers fill the same disk."""
        free = shutil.disk_usage(tempfile.gettempdir()).free
        return self._size < min(_MOST_UNPACKED_BYTES, free)

    def holds(self, archive: Hashable, offset: int, size: int) -> bool:
        return archive in self._places and offset + size <= len(self._places[archive])

    def view(self, archive: Hashable, offset: int, size: int) -> "_UnpackedView":
        return _UnpackedView(self, self._places[archive].start + offset, size)

    def add(self, archive: Hashable, stream: IO[bytes]) -> None:
        start = self._size
        while self.has_room() and (block := stream.read(_BLOCK_BYTES)):
            with self.lock:
                self.file.seek(self._size)
                if self.file.write(block) < len(block):  # The disk is full.
                    return
            self._size += len(block)
            self._places[archive] = range(start, self._size)


class _UnpackedView(RepairedView):
    def __init__(self, unpacked: _Unpacked, start: int, size: int) -> None:
        super().__init__(unpacked.file, start, size, {})
        self._unpacked = unpacked

    def readinto(self, buffer: Any) -> int:
        with self._unpacked.lock:
            return super().readinto(buffer)
