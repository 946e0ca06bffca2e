"""Recordings inside tar shards, Kaldi archives and parquet files, read without unpacking them."""

import contextlib
import importlib
import io
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from speechzoo.audio.refusals import unusable
from speechzoo.audio.sources import AudioSource
from speechzoo.audio.view import RepairedView
from speechzoo.errors import AudioError, first_line, require
from speechzoo.messages import Message

MAX_EMBEDDED_BYTES = 1_000_000_000
ARCHIVE_ERRORS = (OSError, EOFError, zlib.error)
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2"}


class _Position(threading.local):
    """Where this thread last read. Compressed data is read in order, so going on is cheap."""

    key: object = None
    reader: Any = None

    def find(self, path: str, *part: object) -> Any:
        """The reader that was left in this part of this file, unless the file has changed."""
        status = Path(path).stat()
        key = (path, status.st_size, status.st_mtime_ns, *part)
        if key != self.key:
            self.forget()
            self.key = key
        return self.reader

    def forget(self) -> None:
        if self.reader is not None:
            self.reader.close()
        self.reader = None


_position = _Position()


def open_archive(path: str | Path) -> IO[bytes]:
    """Open a file, decompressing it if it is gzip or bzip2."""
    with Path(path).open("rb") as file:
        head = file.read(8)
    for signature, module in _COMPRESSIONS.items():
        if head.startswith(signature):
            return cast("IO[bytes]", importlib.import_module(module).open(path))
    return Path(path).open("rb")


@dataclass(frozen=True)
class ArchiveMember(AudioSource):
    """`size` bytes at `offset` of an archive, counted after decompression."""

    offset: int
    size: int
    is_compressed: bool = False

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with contextlib.ExitStack() as stack:
            try:
                if self.is_compressed:
                    member: Any = io.BytesIO(self._decompress())
                else:
                    archive = stack.enter_context(Path(self.container).open("rb"))
                    if archive.seek(0, io.SEEK_END) < self.offset + self.size:
                        raise EOFError("the archive ends inside it")
                    member = RepairedView(archive, self.offset, self.size, {})
            except ARCHIVE_ERRORS as error:
                _position.forget()
                raise _unreadable(self, error) from error
            yield member

    def _decompress(self) -> bytes:
        archive = _position.reader = _position.find(self.container) or open_archive(self.container)
        archive.seek(self.offset)
        data = archive.read(self.size)
        if len(data) < self.size:
            raise EOFError("the archive ends inside it")
        return data


class _RowGroup:
    """One column of a parquet row group, read forwards a few rows at a time."""

    def __init__(self, path: str, group: int, column: str) -> None:
        parquet = require("pyarrow.parquet", "datasets")
        self._file = parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        self._batches = self._file.iter_batches(4, [group], [column], use_threads=False)
        self._cells: Any = ()
        self.first = 0
        """The first row that is still at hand."""

    def cell(self, row: int) -> Any:
        while row >= self.first + len(self._cells):
            self.first += len(self._cells)
            self._cells = next(self._batches).column(0)
        return self._cells[row - self.first]

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True)
class ParquetCell(AudioSource):
    """Audio as Hugging Face's datasets store it. `row` counts from the start of its row `group`."""

    column: str
    group: int
    row: int

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        arrow = require("pyarrow", "datasets")
        try:
            file = self._as_file(self._cell())
        except (arrow.ArrowException, OSError, StopIteration) as error:
            _position.forget()
            raise _unreadable(self, error) from error
        with file:
            yield file

    def _cell(self) -> Any:
        rows = _position.find(self.container, self.group, self.column)
        if rows is None or rows.first > self.row:
            _position.forget()
            rows = _position.reader = _RowGroup(self.container, self.group, self.column)
        return rows.cell(self.row).as_py()

    def _as_file(self, cell: Any) -> IO[bytes]:
        fields = cell if isinstance(cell, dict) else {"bytes": cell}
        if fields.get("bytes") is not None:
            if len(fields["bytes"]) > MAX_EMBEDDED_BYTES:
                raise AudioError(too_large(self.name, len(fields["bytes"])))
            return io.BytesIO(fields["bytes"])
        if fields.get("array") and (fields.get("sampling_rate") or 0) > 0:
            import soundfile

            file = io.BytesIO()
            soundfile.write(file, fields["array"], fields["sampling_rate"], "FLOAT", format="WAV")
            return file
        if fields.get("path"):  # The dataset was saved without its audio.
            path = Path(self.container).parent / str(fields["path"])
            if path.is_file():
                return path.open("rb")
            raise unusable(self.name, f"holds no audio, only the path {path}, which is missing.")
        raise unusable(self.name, f"holds no audio: its cell in {self.column!r} is empty.")


def too_large(name: str, size: int) -> Message:
    return Message(
        "{path} has {size:,} bytes, over the limit of 1 GB for a recording inside a dataset. "
        "Save it as a file of its own.",
        path=name,
        size=size,
    )


def _unreadable(source: AudioSource, error: Exception) -> AudioError:
    reason = getattr(error, "strerror", None) or first_line(error)
    return unusable(source.name, f"cannot be read: {reason}. Copy or download its file again.")
