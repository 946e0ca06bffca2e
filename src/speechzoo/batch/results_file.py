"""A table that a run appends to, and that a journal's marks vouch for by length and checksum."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from speechzoo.batch.heading import cannot_resume, read_heading
from speechzoo.batch.history import History
from speechzoo.batch.journal import JournalEntry, Mark, journal_of
from speechzoo.batch.sinks import NoPlaceError
from speechzoo.errors import InputError
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.items import Row

_BLOCK = 1 << 20


class ResultsFile:
    """`size` and `crc32` are those of the rows that are known to be the run's own.

    Args:
        resumes: Whether it goes on from an earlier run. It then keeps the columns that it began
            with, though this version may have added some.
    """

    def __init__(self, path: Path, format: Format, *, resumes: bool) -> None:
        earlier = read_heading(journal_of(path)) if resumes and path.exists() else None
        added = [name for name, column in format.columns.items() if column.added]
        self._lacking = [name for name in added if earlier and name not in earlier.columns]
        for name in self._lacking:
            del format.columns[name]
        self.path = path
        self.size = self.crc32 = 0
        self.format = format
        self._header = encode(format.header())

    @property
    def has_rows(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def open(self) -> None:
        """Drop what follows the known rows, and be ready to add to them."""
        # With no buffer, nothing is lost or written late when a run is killed.
        self._file = self.path.open("ab", buffering=0)
        self._file.truncate(self.size)

    def check(self, rows: list[Row]) -> None:
        """Refuse rows that would lose a value for want of its column."""
        for name in self._lacking:
            if any(row.get(name) is not None for row in rows):
                raise NoPlaceError(
                    f"Its result needs a column {name!r}, which {self.path} was begun without. "
                    "Give it an output of its own."
                )

    def append(self, rows: list[Row]) -> None:
        header = b"" if self.size else self._header
        data = header + (encode(self.format.render(rows)) if rows else b"")
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        self.size, self.crc32 = self.size + len(data), zlib.crc32(data, self.crc32)

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def confirm(self, entries: Iterator[JournalEntry]) -> Iterator[JournalEntry]:
        """The entries whose rows are all there.

        Raises:
            InputError: Somebody has edited the file.
        """
        self.size = self.crc32 = 0
        is_sealed = False
        with self.path.open("rb") as results:
            if not self._header.startswith(results.read(len(self._header))):
                raise self._edited()
            for entry in entries:
                crc32, last_block = self.crc32, b""
                for last_block in _blocks(results, self.size, entry.mark.size):
                    crc32 = zlib.crc32(last_block, crc32)
                if results.tell() < entry.mark.size:
                    is_sealed = any(later.mark.is_seal for later in entries)
                    if self._was_cut_off(entry.mark, last_block, crc32, is_sealed=is_sealed):
                        return
                    raise self._edited()
                if crc32 != entry.mark.crc32:
                    raise self._edited()
                self.size, self.crc32, is_sealed = entry.mark.size, crc32, entry.mark.is_seal
                yield entry
        if is_sealed and self.path.stat().st_size > self.size:
            raise self._edited()

    def copy_latest_rows(self, history: History, target: Path) -> Iterator[Mark]:
        """Write each place's latest rows to `target`, and yield their marks there."""
        with self.path.open("rb") as old, target.open("wb") as new:
            new.write(self._header)
            self.crc32 = zlib.crc32(self._header)
            for place in range(len(history)):
                mark = history[place]
                start = history.row_start(place) or len(self._header)
                for block in _blocks(old, start, mark.size):
                    new.write(block)
                    self.crc32 = zlib.crc32(block, self.crc32)
                self.size = new.tell()
                yield replace(mark, size=self.size, crc32=self.crc32, replaces=None)
            new.flush()
            os.fsync(new.fileno())

    def _was_cut_off(self, mark: Mark, rest: bytes, crc32: int, *, is_sealed: bool) -> bool:
        """Whether a crash or a broken copy left an input's rows short, and not a correction.

        Args:
            rest: The end of what is left of its rows.
            crc32: The checksum of the whole file.
            is_sealed: Whether the file was safely on disk, so that no crash lost whole rows.
        """
        if not rest:
            return not (is_sealed and self.size)
        last_line = rest.rpartition(b"\n")[2]
        if not last_line:
            return False
        lacks_only_a_line_break = zlib.crc32(b"\n", crc32) == mark.crc32
        ends_in_mid_row = not self.format.is_whole_row(last_line.decode(errors="replace"))
        return lacks_only_a_line_break or ends_in_mid_row or mark.failed

    def _edited(self) -> InputError:
        reason = "has been changed since it was written, so it cannot be resumed"
        return cannot_resume(self.path, reason)


def _blocks(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    """The bytes between two offsets, or up to the file's end if that comes first."""
    file.seek(start)
    while block := file.read(max(0, min(_BLOCK, end - file.tell()))):
        yield block
