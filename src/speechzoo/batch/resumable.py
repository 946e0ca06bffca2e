"""Results that a later run can go on with, because a journal says which inputs are done."""

import contextlib
import os
import pickle
import tempfile
import zlib
from abc import abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Literal

from msgspec.structs import replace

from speechzoo.batch.history import History
from speechzoo.batch.journal import (
    FORMAT_VERSION,
    START_AFRESH,
    Heading,
    Journal,
    Mark,
    input_key,
    input_stamp,
)
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.sinks import Pending, Sink, report_kept
from speechzoo.errors import InputError, UsageError
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.items import Item, Row

Existing = Literal["refuse", "resume", "overwrite"]
"""What to do about results that are there already."""

_NEW, _DONE = -1, -2  # In a plan, any other number is the place of rows that must be replaced.
_BLOCK = 1 << 20


class _Withheld:
    """Failures that wait to be stored. They go to disk, since a million inputs may all fail."""

    def __init__(self) -> None:
        self.count = 0
        self._spool = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115

    def add(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        pickle.dump((pending, rows, outcome), self._spool)
        self.count += 1

    def __iter__(self) -> Iterator[tuple[Pending, list[Row], Outcome]]:
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self.count))

    def close(self) -> None:
        self._spool.close()


class JournalledSink(Sink):
    """Keeps the journal, and knows from it which inputs are done.

    Args:
        replaces: Whether earlier results will be lost. They stay until an input gives rows.
    """

    path: Path

    def __init__(
        self,
        path: Path,
        journal: Path,
        format: Format,
        run: Heading,
        stack: contextlib.ExitStack,
        *,
        replaces: bool,
    ) -> None:
        self.path = path
        self.format = format
        self._run = run
        self._folder = journal.parent
        self._folder.mkdir(parents=True, exist_ok=True)
        self._journal = stack.enter_context(contextlib.closing(Journal(journal, path)))
        self._history = History(self._journal)
        self._plan: array[int] | None = None
        self._begun = False
        self._replaces = replaces
        self._withheld = stack.enter_context(contextlib.closing(_Withheld()))

    def pending(self, items: Iterable[Item]) -> Iterator[Pending]:
        for index, item in enumerate(items):
            step = _NEW if self._plan is None else self._plan[index]
            if step != _DONE:
                replaces = None if step == _NEW else step
                yield Pending(item, stamp=input_stamp(item), replaces=replaces)

    def complete(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        if self._replaces and not self._begun and outcome.error is not None:
            self._withheld.add(pending, rows, outcome)
        else:
            self._begin_once()
            self._store(pending, rows, outcome)

    def finish(self) -> None:
        if self._withheld.count and not self._begun:
            report_kept(self.path)
        else:
            self._close_results()

    @abstractmethod
    def _store(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        """Put an input's last rows in place, and mark it as done."""

    def _close_results(self) -> None:
        """What remains to be done once every input is stored."""

    def _read_history(self) -> History:
        """The marks that hold."""
        history = History(self._journal)
        for mark, offset, end in self._journal.marks():
            if mark.key:
                history.add(mark, offset, end)
        return history

    def _resume(self, items: Iterable[Item], version: int) -> None:
        """Decide for each item whether it is new, done, or to be done again."""
        history = self._history = self._read_history()
        if not len(history):
            return
        self._plan = array("q")
        redone = bytearray(len(history))
        first_stamps: dict[int, str] = {}
        places = history.places(input_key(item, self._folder) for item in items)
        for item, place in zip(items, places, strict=True):
            if place is None:
                self._plan.append(_NEW)
            elif self._is_stale(history[place], stamp := input_stamp(item)):
                self._plan.append(place)
                redone[place] = True
            else:
                self._plan.append(_DONE)
                if version < FORMAT_VERSION:
                    first_stamps[place] = stamp
        if self._plan.count(_NEW) == len(self._plan):
            raise InputError(f"{self.path} holds results for none of these files. {START_AFRESH}")
        self.done_before = self._plan.count(_DONE)
        self.totals_before = totals = Counter[str]()
        for place in range(len(history)):
            if not redone[place]:
                totals.update(history[place].totals)
        if version < FORMAT_VERSION:
            self._migrate(first_stamps)

    def _is_stale(self, mark: Mark, stamp: str) -> bool:
        """The rows of a file that has since been removed are kept."""
        has_changed = bool(mark.stamp and stamp) and mark.stamp != stamp
        is_missing = not all(os.path.lexists(self._folder / name) for name in mark.files)
        return mark.failed or has_changed or (is_missing and bool(stamp))

    def _migrate(self, stamps: dict[int, str]) -> None:
        """Format 1 has no stamps, so its rows are taken to be of the audio as it is now."""
        marks = (
            replace(self._history[place], stamp=stamps.get(place, ""))
            for place in range(len(self._history))
        )
        self._journal.rewrite(self._run, marks)
        self._history = self._read_history()

    def _begin_once(self) -> None:
        if not self._begun:
            self._begun = self.resumable = True
            self._begin()
            for failure in self._withheld:
                self._store(*failure)

    def _begin(self) -> None:
        if len(self._history):
            self._journal.cut(self._history.length)
        else:
            self._journal.begin(self._run)

    def _earlier_files(self, pending: Pending) -> dict[str, str]:
        return {} if pending.replaces is None else self._history[pending.replaces].files

    def _mark(self, pending: Pending, outcome: Outcome, files: dict[str, str]) -> Mark:
        return Mark(
            input_key(pending.item, self._folder),
            failed=outcome.error is not None,
            stamp=pending.stamp,
            replaces=pending.replaces,
            totals=dict(outcome.totals),
            files=files,
        )


class ResumableFileSink(JournalledSink):
    """Appends each input's rows, then marks them complete. Resuming drops what follows the marks.

    Rows that replace earlier ones are appended too, and move into their place when the run ends.
    """

    def __init__(
        self,
        path: Path,
        format: Format,
        run: Heading,
        items: Iterable[Item],
        existing: Existing,
        stack: contextlib.ExitStack,
    ) -> None:
        has_results = path.exists() and path.stat().st_size > 0
        if has_results and existing == "refuse":
            raise UsageError(
                f"{path} exists. Go on with it by `resume`, replace it by `overwrite`, or choose "
                "another name."
            )
        replaces = has_results and existing == "overwrite"
        super().__init__(path, journal_of(path), format, run, stack, replaces=replaces)
        self._stack = stack
        self._header = encode(format.header())
        self._size = self._crc32 = 0
        self._has_superseded_rows = False
        if existing == "resume" and path.exists():
            if version := self._journal.earlier_version(run):
                self._resume(items, version)
                self._has_superseded_rows = self._history.has_superseded_rows
                format.continue_after(path)
            elif has_results:
                raise InputError(
                    f"{path} cannot be resumed without {self._journal.path.name}, which says what "
                    f"made it. {START_AFRESH}"
                )

    def write(self, pending: Pending, rows: list[Row]) -> None:
        self._begin_once()
        header = b"" if self._size else self._header
        data = header + (encode(self.format.render(rows)) if rows else b"")
        unwritten = memoryview(data)
        while unwritten:  # With no buffer, nothing is lost or written late when a run is killed.
            unwritten = unwritten[self._file.write(unwritten) :]
        self._size, self._crc32 = self._size + len(data), zlib.crc32(data, self._crc32)

    def _store(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        self._append(pending, rows, self._mark(pending, outcome, {}))

    def _close_results(self) -> None:
        self._begin_once()
        os.fsync(self._file.fileno())
        if self._has_superseded_rows:
            self._drop_superseded_rows()
        self._journal.add(Mark("", self._size, self._crc32))

    def _append(self, pending: Pending, rows: list[Row], mark: Mark) -> None:
        self.write(pending, rows)
        self._journal.add(replace(mark, size=self._size, crc32=self._crc32))
        self._has_superseded_rows |= pending.replaces is not None

    def _begin(self) -> None:
        # In this order, a kill at any point leaves no rows under a journal that is not theirs.
        self._file = self._stack.enter_context(self.path.open("ab", buffering=0))
        self._file.truncate(self._size)
        super()._begin()
        self._stack.callback(self._tidy_unfinished)

    def _read_history(self) -> History:
        """Keep the marks whose rows are all there, and refuse results that have been edited."""
        edited = InputError(
            f"{self.path} has been changed since it was written, so it cannot be resumed. "
            f"{START_AFRESH}"
        )
        history, finished = History(self._journal), False
        self._size = self._crc32 = 0
        available = self.path.stat().st_size
        with self.path.open("rb") as results:
            if not self._header.startswith(results.read(len(self._header))):
                raise edited
            for mark, offset, end in self._journal.marks():
                if mark.size > available:  # A crash of the machine lost the end.
                    return history
                row_start = self._size or len(self._header)
                for block in _blocks(results, self._size, mark.size):
                    self._crc32 = zlib.crc32(block, self._crc32)
                if self._crc32 != mark.crc32:
                    raise edited
                self._size, finished = mark.size, not mark.key
                if not finished:
                    history.add(mark, offset, end, row_start)
        if finished and available > self._size:
            raise edited
        return history

    def _tidy_unfinished(self) -> None:
        """Leave one set of rows for each input after an interruption too, if the disk allows."""
        if self._has_superseded_rows:
            with contextlib.suppress(OSError):
                self._drop_superseded_rows()

    def _drop_superseded_rows(self) -> None:
        self._has_superseded_rows = False
        self._file.close()
        self._journal.rewrite(self._run, self._copy_latest_rows(self._read_history()))

    def _copy_latest_rows(self, history: History) -> Iterator[Mark]:
        """Write the next results, and yield their marks."""
        with self.path.open("rb") as old, self._journal.next_results.open("wb") as new:
            new.write(self._header)
            self._crc32 = zlib.crc32(self._header)
            for place in range(len(history)):
                mark = history[place]
                for block in _blocks(old, history.row_start(place), mark.size):
                    new.write(block)
                    self._crc32 = zlib.crc32(block, self._crc32)
                self._size = new.tell()
                yield replace(mark, size=self._size, crc32=self._crc32, replaces=None)
            new.flush()
            os.fsync(new.fileno())


def journal_of(results: Path) -> Path:
    return results.with_name(f"{results.name}.resume")


def _blocks(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    for position in range(start, end, _BLOCK):
        yield file.read(min(_BLOCK, end - position))
