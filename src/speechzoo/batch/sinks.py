"""Where results go, if they cannot be resumed: a stream, or a file that is written whole."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from speechzoo.batch.outcomes import Outcome
from speechzoo.files import atomic_output
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.items import Item, Row

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pending:
    """An input that is still to be done."""

    item: Item
    output: Path | None = None
    """Where to write its own file, or folder of files, if it has any."""
    target: Path | None = None
    """Where that ends up."""
    stamp: str = ""
    """The state of the input, from before it was read."""
    replaces: int | None = None
    """The place of its earlier rows."""


class Sink(ABC):
    """Takes each input's rows in turn. Earlier results are not replaced by errors alone."""

    format: Format
    path: Path | None = None
    resumable = False
    """Whether a later run could go on from what this one has stored."""
    needs_this_process = False
    done_before = 0
    totals_before: Mapping[str, float] = {}

    @abstractmethod
    def pending(self, items: Iterable[Item]) -> Iterator[Pending]:
        """The items that an earlier run has not finished."""

    @abstractmethod
    def write(self, pending: Pending, rows: list[Row]) -> None:
        """Take some rows of an input that has more to come."""

    @abstractmethod
    def complete(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        """Take the last rows of an input."""

    @abstractmethod
    def finish(self) -> None:
        """Called once every input is complete."""


def report_kept(path: Path) -> None:
    logger.info(f"No input succeeded, so {path} stays as it is.")


class StreamSink(Sink):
    """Standard output, a pipe or a device. `output` is its name, for a model that writes itself."""

    def __init__(
        self, emit: Callable[[str], object], format: Format, output: Path | None = None
    ) -> None:
        self.format = format
        self.needs_this_process = format.written_by_model
        self._emit = emit
        self._header = format.header()
        self._output = output

    def pending(self, items: Iterable[Item]) -> Iterator[Pending]:
        return (Pending(item, self._output, self.path) for item in items)

    def write(self, pending: Pending, rows: list[Row]) -> None:
        if rows:
            self._emit(self._header + self.format.render(rows))
            self._header = ""

    def complete(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        self.write(pending, rows)

    def finish(self) -> None:
        self._emit(self._header + self.format.footer())


class WholeFileSink(StreamSink):
    """A file that appears complete or not at all.

    If an input failed and the format cannot say so, the file is not written. Nor does a file of
    nothing but errors replace an earlier one.
    """

    path: Path

    def __init__(
        self, path: Path, format: Format, stack: contextlib.ExitStack, *, overwrite: bool
    ) -> None:
        self.path = path
        self._is_complete = True
        self._keeps_earlier = path.is_file() and path.stat().st_size > 0
        self._stack = stack.enter_context(contextlib.ExitStack())
        self._stack.enter_context(contextlib.suppress(_Incomplete))
        partial = self._stack.enter_context(atomic_output(path, overwrite=overwrite))
        if format.written_by_model:
            super().__init__(lambda text: None, format, partial)
        else:
            file = self._stack.enter_context(partial.open("wb"))
            super().__init__(lambda text: file.write(encode(text)), format)
        self.needs_this_process = False

    def complete(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        self._is_complete &= outcome.error is None or self.format.lists_failures
        self._keeps_earlier &= outcome.error is not None
        self.write(pending, rows)

    def finish(self) -> None:
        super().finish()
        with self._stack:
            if not self._is_complete:
                if self.format.several_inputs:
                    logger.info(f"{self.path} stays as it was, since not every input succeeded.")
                raise _Incomplete
            if self._keeps_earlier:
                report_kept(self.path)
                raise _Incomplete


class _Incomplete(Exception):
    """Discards the file."""
