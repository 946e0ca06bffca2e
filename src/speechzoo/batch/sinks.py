"""Where rows go. A `StreamSink` passes them on; a `ResumableSink` also keeps a journal."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.rows import Request
from speechzoo.errors import InputError
from speechzoo.files import atomic_output
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.items import Item, Row

logger = logging.getLogger(__name__)

STANDARD_OUTPUT = Path("-")


class NoPlaceError(InputError):
    """An input's result cannot be stored. The input gets an error row, and the run goes on."""


class Sink(ABC):
    """Takes each input's rows in turn. Earlier results are not replaced by errors alone."""

    path: Path
    resumable = False
    """Whether a later run could go on from what this one has stored."""
    needs_this_process = False
    done_before = 0
    totals_before: Mapping[str, float] = {}

    @abstractmethod
    def requests(self) -> Iterator[Request]:
        """One for each input that an earlier run has not finished."""

    @abstractmethod
    def write(self, request: Request, rows: list[Row]) -> None:
        """Take some rows of an input that has more to come."""

    @abstractmethod
    def complete(self, request: Request, rows: list[Row], outcome: Outcome) -> None:
        """Take the last rows of an input."""

    @abstractmethod
    def finish(self) -> None:
        """Called once every input is complete."""


class StreamSink(Sink):
    """Standard output, a pipe, a device, or a file that `whole_file` puts in place.

    Args:
        scratch: Where a model that writes its own result does so, if not at `path`.
    """

    def __init__(
        self,
        path: Path,
        emit: Callable[[str], object],
        format: Format,
        items: Iterable[Item],
        scratch: Path | None = None,
    ) -> None:
        self.path = path
        self.needs_this_process = format.written_by_model and scratch is None
        self.succeeded = self.failed = 0
        self._emit = emit
        self._format = format
        self._items = items
        self._output = scratch or path
        self._header = format.header()

    def requests(self) -> Iterator[Request]:
        return (Request(item, self._output, self.path) for item in self._items)

    def write(self, request: Request, rows: list[Row]) -> None:
        if rows:
            self._emit(self._header + self._format.render(rows))
            self._header = ""

    def complete(self, request: Request, rows: list[Row], outcome: Outcome) -> None:
        if outcome.error is None:
            self.succeeded += 1
        else:
            self.failed += 1
        self.write(request, rows)

    def finish(self) -> None:
        self._emit(self._header + self._format.footer())


@contextlib.contextmanager
def whole_file(
    path: Path, format: Format, items: Iterable[Item], *, overwrite: bool
) -> Iterator[Sink]:
    """A file that appears complete or not at all.

    If an input failed and the format cannot say so, the file is not written. Nor does a file of
    nothing but errors replace an earlier one.
    """
    had_results = path.is_file() and path.stat().st_size > 0
    with contextlib.suppress(_Discard), contextlib.ExitStack() as stack:
        partial = stack.enter_context(atomic_output(path, overwrite=overwrite))
        if format.written_by_model:
            sink = StreamSink(path, lambda text: None, format, items, partial)
        else:
            file = stack.enter_context(partial.open("wb"))
            sink = StreamSink(path, lambda text: file.write(encode(text)), format, items)
        yield sink
        if sink.failed and not format.lists_failures:
            if format.several_inputs:
                logger.info(f"{path} stays as it was, since not every input succeeded.")
            raise _Discard
        if had_results and not sink.succeeded:
            report_kept(path)
            raise _Discard


class _Discard(Exception):
    """Leaves `atomic_output` without putting its file in place."""


def report_kept(path: Path) -> None:
    logger.info(f"No input succeeded, so {path} stays as it is.")
