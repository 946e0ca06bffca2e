"""Recordings inside tar shards, Kaldi archives and parquet files, read without unpacking them."""

import contextlib
import io
import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from speechzoo.audio.compressed import ARCHIVE_ERRORS, CompressedArchives
from speechzoo.audio.refusals import unusable
from speechzoo.audio.sources import AudioSource
from speechzoo.audio.view import RepairedView
from speechzoo.errors import AudioError, first_line, require
from speechzoo.files import file_state
from speechzoo.messages import Message

MAX_EMBEDDED_BYTES = 1_000_000_000

# Compressed data is read in order, so the process goes on from where it last read.
_archives = CompressedArchives()
_row_groups: dict[Hashable, "_RowGroup"] = {}
_lock = threading.Lock()


def close_containers() -> None:
    """Close the shards and parquet files that were kept open to read on in."""
    with _lock:
        _archives.close()
        _close_row_group()


def _close_row_group() -> None:
    if _row_groups:
        _row_groups.popitem()[1].close()


@dataclass(frozen=True)
class ArchiveMember(AudioSource):
    """`size` bytes at `offset` of an archive, counted after decompression."""

    offset: int
    is_compressed: bool = False

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with contextlib.ExitStack() as stack:
            try:
                if self.is_compressed:
                    with _lock:
                        member: Any = _archives.member(self.container, self.offset, self.size)
                else:
                    archive = stack.enter_context(Path(self.container).open("rb"))
                    if archive.seek(0, io.SEEK_END) < self.offset + self.size:
                        raise EOFError("the archive ends inside it")
                    member = RepairedView(archive, self.offset, self.size, {})
            except ARCHIVE_ERRORS as error:
                raise _unreadable(self, error) from error
            yield member


class _RowGroup:
    """One column of a parquet row group, read forwards a few rows at a time."""

    def __init__(self, path: str, group: int, column: str) -> None:
        parquet = require("pyarrow.parquet", "datasets")
        self._file = parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        self._batches = self._file.iter_batches(4, [group], [column], use_threads=False)
        self._cells: Any = ()
        self._latest: dict[int, Any] = {}
        """The last cell as Python has it, which is a copy, for its further segments."""
        self.first = 0
        """The first row that is still at hand."""

    def cell(self, row: int) -> Any:
        while row >= self.first + len(self._cells):
            self.first += len(self._cells)
            self._cells = next(self._batches).column(0)
        if row not in self._latest:
            self._latest = {row: self._cells[row - self.first].as_py()}
        return self._latest[row]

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
            raise _unreadable(self, error) from error
        with file:
            yield file

    def _cell(self) -> Any:
        key = (file_state(self.container), self.group, self.column)
        with _lock:
            if key not in _row_groups or _row_groups[key].first > self.row:
                _close_row_group()
                _row_groups[key] = _RowGroup(self.container, self.group, self.column)
            try:
                return _row_groups[key].cell(self.row)
            except Exception:
                _close_row_group()
                raise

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
