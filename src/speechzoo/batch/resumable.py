"""Results that a later run can go on with, because a journal says which inputs are done."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from speechzoo.batch.heading import (
    FORMAT_VERSION,
    Heading,
    cannot_resume,
    check_same_run,
)
from speechzoo.batch.history import History
from speechzoo.batch.journal import Journal, Mark, input_key, input_stamp
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.own_files import OwnFiles
from speechzoo.batch.remaining import Remaining
from speechzoo.batch.results_file import ResultsFile
from speechzoo.batch.rows import Request
from speechzoo.batch.sinks import Sink, report_kept
from speechzoo.errors import InputError, UsageError
from speechzoo.spool import Spool
from speechzoo.tables.items import Item, Row

Existing = Literal["refuse", "resume", "overwrite"]
"""What to do about results that are there already."""


class ResumableSink(Sink):
    """Stores an input's results, and then marks it as done in the journal.

    The results are rows of one `table`, `files` of the input's own, or both. Nothing is changed
    until there is something to store.
    """

    def __init__(
        self,
        journal: Path,
        run: Heading,
        items: Iterable[Item],
        existing: Existing,
        stack: contextlib.ExitStack,
        *,
        table: ResultsFile | None = None,
        files: OwnFiles | None = None,
    ) -> None:
        self.path = table.path if table else journal.parent
        has_results = table.has_rows if table else journal.exists()
        if table and has_results and existing == "refuse":
            raise results_exist(table.path)
        self._run, self._items, self._stack = run, items, stack
        self._table, self._files = table, files
        self._overwrites = has_results and existing == "overwrite"
        self._folder = journal.parent
        self._folder.mkdir(parents=True, exist_ok=True)
        self._journal = stack.enter_context(contextlib.closing(Journal(journal, self.path)))
        self._history = History(self._journal)
        self._remaining = Remaining(self._history, items, self._folder)
        self._withheld: Spool[tuple[Request, list[Row], Outcome]] = Spool()
        self._is_open = self._has_superseded_rows = False
        self._marked_size = 0
        self.earlier: Heading | None = None
        """The run that this one goes on with."""
        stack.callback(self._withheld.close)
        if files:  # Only now, under the journal's lock.
            stack.enter_context(files.staging())
        if existing == "resume" and self.path.exists():
            self._resume()

    def requests(self) -> Iterator[Request]:
        for item, place in self._remaining:
            output = target = None
            if self._files and item.error is None:
                output, target = self._files.places(item)
            yield Request(item, output, target, stamp=input_stamp(item), replaces=place)

    def write(self, request: Request, rows: list[Row]) -> None:
        if self._table:
            self._begin()
            self._table.append(rows)
        elif self._files:
            self._files.append(request, rows)

    def complete(self, request: Request, rows: list[Row], outcome: Outcome) -> None:
        if self._overwrites and not self.resumable and outcome.error is not None:
            self._withheld.append((request, rows, outcome))  # until some input succeeds
        else:
            self._begin()
            self._store(request, rows, outcome)

    def finish(self) -> None:
        if len(self._withheld) and not self.resumable:
            report_kept(self.path)
        elif self._table:
            self._begin()
            self._seal()

    def _resume(self) -> None:
        earlier = self.earlier = self._journal.heading()
        if earlier is None:
            if self._table and self._table.has_rows:
                reason = "cannot be resumed without {journal}, which says what made it"
                raise cannot_resume(self.path, reason, journal=self._journal.path.name)
            return
        run = self._run if self._table else replace(self._run, columns=earlier.columns)
        check_same_run(earlier, run, self.path)  # Each document is whole, whatever its columns.
        self._history = self._read_history()
        self._remaining = Remaining(self._history, self._items, self._folder)
        self._remaining.check_same_inputs(self.path, knows_times=earlier.inputs is not None)
        self.done_before, self.totals_before = self._remaining.done, self._remaining.totals
        if earlier.format_version < FORMAT_VERSION:
            self._journal.rewrite(self._run, self._remaining.stamped_marks())
            self._history = self._read_history()
        if self._table:
            self._has_superseded_rows = self._history.has_superseded_rows
            self._table.format.continue_after(self.path)

    def _read_history(self) -> History:
        entries = self._journal.entries()
        return History(self._journal, self._table.confirm(entries) if self._table else entries)

    def _begin(self) -> None:
        if self.resumable:
            return
        self.resumable = True
        # In this order, a kill at any point leaves no rows under a journal that is not theirs.
        if self._table:
            if self._overwrites and self._files:
                self._remove_earlier_files(self._files)
            self._table.open()
            self._is_open, self._marked_size = True, self._table.size
            self._stack.callback(self._seal_if_the_disk_allows)
        if len(self._history):
            self._journal.cut(self._history.length)
        else:
            self._journal.begin(self._run)
        for failure in self._withheld:
            self._store(*failure)

    def _remove_earlier_files(self, files: OwnFiles) -> None:
        """The table that lists them is about to go."""
        with contextlib.suppress(InputError):  # A damaged journal vouches for no more files.
            for entry in self._journal.entries():
                files.remove(entry.mark.files)

    def _store(self, request: Request, rows: list[Row], outcome: Outcome) -> None:
        failed = outcome.error is not None
        mark = Mark(
            input_key(request.item, self._folder),
            failed=failed,
            stamp=request.stamp,
            replaces=request.replaces,
            totals=dict(outcome.totals),
            files={} if request.replaces is None else self._history[request.replaces].files,
        )
        if self._table:
            self._table.check(rows)
        if self._files and failed:
            self._files.discard(request)
        elif self._files:
            self._files.append(request, rows)
            mark = replace(mark, files=self._files.publish(request, earlier=mark.files))
        if self._table:
            self._table.append(rows)
            mark = replace(mark, size=self._table.size, crc32=self._table.crc32)
        self._journal.add(mark)
        self._marked_size = mark.size
        self._has_superseded_rows |= request.replaces is not None

    def _seal(self) -> None:
        """Leave one set of rows for each input, safely on disk, and say so in the journal."""
        if not (self._table and self._is_open):
            return
        self._is_open = False
        self._table.close()
        if self._has_superseded_rows:  # Their successors were appended, and now take their places.
            marks = self._table.copy_latest_rows(self._read_history(), self._journal.next_results)
            self._journal.rewrite(self._run, marks)
        elif self.path.stat().st_size != self._marked_size:
            return  # An input was interrupted, and its rows will be dropped.
        self._journal.add(Mark("", self._table.size, self._table.crc32))

    def _seal_if_the_disk_allows(self) -> None:
        with contextlib.suppress(OSError):
            self._seal()


def results_exist(path: Path) -> UsageError:
    return UsageError(
        "{path} exists. Go on with its run by `resume`, replace it by `overwrite`, or choose "
        "another output.",
        path=path,
        option="resume",
    )
