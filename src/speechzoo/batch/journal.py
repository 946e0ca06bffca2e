"""The `.resume` file beside a run's results, which says exactly how much of them is complete.

It is UTF-8 JSON Lines: a `Heading`, and then a `Mark` each time that an input is finished.
A mark's empty fields after `failed` are left out. Format 1 is the same, but has none of those.
"""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from speechzoo.batch.heading import Heading, cannot_resume, parse_heading
from speechzoo.errors import UsageError
from speechzoo.files import atomic_output
from speechzoo.tables.items import Item

_FIELDS_IN_FORMAT_1 = 4
_compact_json = json.JSONEncoder(separators=(",", ":")).encode


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """One finished input."""

    key: str
    """See `input_key`. An empty key makes the mark a seal."""
    size: int = 0
    """The length of the results once its rows were written."""
    crc32: int = 0
    """Their checksum up to there."""
    failed: bool = False
    stamp: str = ""
    """See `input_stamp`."""
    replaces: int | None = None
    """The place, among the inputs in the results, whose earlier rows these supersede."""
    totals: dict[str, float] = {}
    files: dict[str, str] = {}
    """The checksum of each file that was written for it, by its path from the journal's folder."""

    @property
    def is_seal(self) -> bool:
        """Whether it stands for no input, and says that a run ended with its rows safe on disk."""
        return not self.key


class JournalEntry(NamedTuple):
    """A mark, and the offsets in the journal at which it starts and ends."""

    mark: Mark
    start: int
    end: int


def journal_of(results: Path) -> Path:
    return results.with_name(f"{results.name}.resume")


def journal_in(folder: Path, format: str) -> Path:
    """Hidden, so that `folder/*` is the documents alone. The first release did not hide it."""
    visible = folder / f"{format}.resume"
    return visible if visible.exists() else folder / f".{visible.name}"


def input_key(item: Item, results_folder: Path) -> str:
    """Equal however the path is spelled, and after results and audio have moved together."""
    path = item.path
    with contextlib.suppress(ValueError):  # It is empty, or on another drive.
        path = os.path.relpath(path, results_folder)
    path = path.replace(os.sep, "/")
    return _digest(f"{path}\0{item.part}" if item.part else path)


def input_stamp(item: Item) -> str:
    """Changes with the file's size or time, or with its row in a list. Empty if it is not there."""
    stamp = item.stamp()
    return stamp and _digest(stamp + json.dumps(item.cells))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "backslashreplace"), digest_size=8).hexdigest()


class Journal:
    """An open journal, locked against other runs."""

    def __init__(self, path: Path, results: Path) -> None:
        from filelock import lock_descriptor

        self.path = path
        self._results = results
        self._next = path.with_name(f"{path.name}.next")
        self.next_results = path.with_name(f"{path.name}.rows")
        """Where to put new results for `rewrite`."""
        self._file = path.open("a+b")
        with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
            if not lock_descriptor(self._file.fileno(), blocking=False):
                self._file.close()
                raise UsageError(
                    "Another run is writing {path}. Wait for it, or choose another output.",
                    path=results,
                )
        self._finish_rewrite()

    def close(self) -> None:
        unused = os.fstat(self._file.fileno()).st_size == 0
        with contextlib.suppress(OSError):  # Already reported, by the write that failed.
            self._file.close()
        if unused:
            self.path.unlink(missing_ok=True)

    def heading(self) -> Heading | None:
        """On Windows, the lock keeps every other handle from reading it, also in this process."""
        return parse_heading(self._line_at(0), self.path)

    def entries(self) -> Iterator[JournalEntry]:
        self._file.seek(0)
        offset = len(self._file.readline())
        while (line := self._line_at(offset)).endswith(b"\n"):  # Else a run ended in mid-line.
            yield JournalEntry(self._parse(line), offset, offset + len(line))
            offset += len(line)

    def mark_at(self, offset: int) -> Mark:
        return self._parse(self._line_at(offset))

    def begin(self, run: Heading) -> None:
        self.cut(0)
        self.add(run)

    def cut(self, length: int) -> None:
        self._file.seek(length)
        self._file.truncate()

    def add(self, line: Heading | Mark) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(_line(line))
        self._file.flush()

    def rewrite(self, run: Heading, marks: Iterable[Mark]) -> None:
        """Replace the journal, and the results with `next_results` if it exists, as one step.

        If this is cut short, the next run either finishes it or finds both files as they were.
        """
        with atomic_output(self._next, overwrite=True) as partial, partial.open("wb") as file:
            file.write(_line(run))
            file.writelines(map(_line, marks))
        self._finish_rewrite()

    def _finish_rewrite(self) -> None:
        if not self._next.exists():
            self.next_results.unlink(missing_ok=True)
            return
        if self.next_results.exists():
            shutil.copymode(self._results, self.next_results)
            shutil.move(self.next_results, self._results.resolve())
        self.cut(0)  # In place, since the lock is on this very file.
        with self._next.open("rb") as file:
            shutil.copyfileobj(file, self._file)
        self._file.flush()
        self._next.unlink()

    def _line_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.readline()

    def _parse(self, line: bytes) -> Mark:
        try:
            return msgspec.convert(json.loads(line), Mark)
        except ValueError:
            raise cannot_resume(self.path, "is damaged") from None


def _line(value: Heading | Mark) -> bytes:
    """By `json`, which unlike msgspec can write a file name that is not valid Unicode."""
    fields = msgspec.to_builtins(value)
    if isinstance(value, Mark):
        fields = list(fields)
        while len(fields) > _FIELDS_IN_FORMAT_1 and fields[-1] in ("", None, {}):
            fields.pop()
    return _compact_json(fields).encode() + b"\n"
