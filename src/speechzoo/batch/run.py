"""One run over a corpus, from listed inputs to stored results."""

import contextlib
import dataclasses
import itertools
import logging
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from speechzoo.batch.layout import RowLayout, StandardLayout
from speechzoo.batch.local import run_here, run_in_processes, usable_cores
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.output import Output, open_sink
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.sinks import Pending, Sink
from speechzoo.batch.staging import ForeignFileError
from speechzoo.errors import SpeechZooError, UsageError
from speechzoo.tables.formats import escape_controls
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Row

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Resources:
    """Where the work is done."""

    jobs: int | None = None
    scheduler: str | None = None
    threads: int | None = None


class Reporter(Protocol):
    """How a run reaches its user. Warnings and errors are logged."""

    def start(self, total: int, done: int) -> None: ...

    def advance(self) -> None: ...

    def emit(self, text: str) -> None:
        """Write results to standard output."""

    def reword(self, message: str) -> str:
        """Name the options in a message as this user knows them."""


@dataclass(frozen=True)
class Summary:
    """How a run went. `totals` include the inputs that were done before."""

    processed: int
    done_before: int
    failed: int
    seconds: float
    totals: Mapping[str, float]


def run_corpus(
    rows: Rows[Model],
    inputs: Inputs,
    output: Output,
    resources: Resources,
    reporter: Reporter,
    *,
    layout: RowLayout | None = None,
    observe: Callable[[Row], None] | None = None,
) -> Summary:
    """Process every input that is not done yet. `observe` is given each new row."""
    layout = layout or StandardLayout(rows, inputs)
    with contextlib.ExitStack() as stack:
        sink = open_sink(output, rows, layout.columns, inputs, reporter.emit, stack)
        return run_into(sink, rows, inputs, resources, reporter, layout, observe)


def run_into(
    sink: Sink,
    rows: Rows[Model],
    inputs: Inputs,
    resources: Resources,
    reporter: Reporter,
    layout: RowLayout,
    observe: Callable[[Row], None] | None = None,
) -> Summary:
    """As `run_corpus`, for a sink that is open."""
    began = time.monotonic()
    # Workers run ahead of the sink, but outcomes come back in the order of the requests. An item
    # that was faulty in its list is never sent, and gets its error row in its turn.
    to_send, to_store = itertools.tee(sink.pending(inputs))
    requests = (_request(pending) for pending in to_send if pending.item.error is None)
    outcomes = _dispatch(rows, requests, sink, inputs, resources)
    recorder = _Recorder(sink, layout, reporter, observe)
    reporter.start(inputs.count, sink.done_before)
    try:
        with contextlib.closing(outcomes):
            for pending in to_store:
                fault = pending.item.error
                recorder.record(pending, iter([Outcome(error=fault)]) if fault else outcomes)
        sink.finish()
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, SpeechZooError, OSError) as error:
        if sink.resumable and recorder.processed:
            logger.info(
                f"{sink.done_before + recorder.processed:,} of {inputs.count:,} files are in "
                f"{sink.path}. Add `resume` to go on from there."
            )
        if isinstance(error, OSError) and error.strerror and not error.filename:
            error.filename = str(sink.path or "standard output")
        raise
    seconds = time.monotonic() - began
    return Summary(recorder.processed, sink.done_before, recorder.failed, seconds, recorder.totals)


def _request(pending: Pending) -> Request:
    item = pending.item
    return Request(item.audio, item.location, item.cells, pending.output)


def _dispatch(
    rows: Rows[Model], requests: Iterable[Request], sink: Sink, inputs: Inputs, where: Resources
) -> Generator[Outcome, None, None]:
    count = inputs.count - sink.done_before
    has_pipes = inputs.has_streams or sink.needs_this_process
    if where.scheduler is not None:
        from speechzoo.batch.cluster import run_on_cluster

        if has_pipes:
            raise UsageError("A cluster cannot use this machine's pipes. Name files instead.")
        return run_on_cluster(rows, requests, count, where.scheduler)
    cores = where.jobs or usable_cores()
    # Each process would take its own copy of the model to an accelerator, and would hold back
    # an input's rows until it has them all.
    prefers_one = bool(rows.loader.providers or where.threads or rows.incremental)
    processes = 1 if has_pipes or (prefers_one and where.jobs is None) else min(cores, count)
    if processes <= 1:
        return run_here(rows, requests, where.threads or cores)
    return run_in_processes(rows, requests, processes, where.threads or cores // processes)


class _Recorder:
    """Takes outcomes to the sink, and their messages to the log."""

    def __init__(
        self,
        sink: Sink,
        layout: RowLayout,
        reporter: Reporter,
        observe: Callable[[Row], None] | None,
    ) -> None:
        self._sink = sink
        self._layout = layout
        self._reporter = reporter
        self._observe = observe
        self.processed = self.failed = 0
        self.totals = Counter(sink.totals_before)

    def record(self, pending: Pending, outcomes: Iterator[Outcome]) -> None:
        """Take the outcomes of one input, up to its complete one."""
        has_rows = False
        while not (outcome := self._take(pending, outcomes)).complete:
            rows = self._rows(pending, outcome)
            self._sink.write(pending, rows)
            self._show(rows)
            has_rows = True
        try:
            rows = self._complete(pending, outcome, has_rows)
        except ForeignFileError as error:
            outcome = Outcome(error=self._reporter.reword(str(error)))
            rows = self._complete(pending, outcome, has_rows)
        self._show(rows)
        if outcome.error is not None:
            logger.error(escape_controls(outcome.error))
            self.failed += 1
        self.totals.update(outcome.totals)
        self.processed += 1
        self._reporter.advance()

    def _take(self, pending: Pending, outcomes: Iterator[Outcome]) -> Outcome:
        outcome = next(outcomes)
        for message in dict.fromkeys(outcome.warnings):
            logger.warning(escape_controls(self._as_shown(message, pending)))
        if outcome.error is None:
            return outcome
        return dataclasses.replace(outcome, error=self._as_shown(outcome.error, pending))

    def _complete(self, pending: Pending, outcome: Outcome, has_rows: bool) -> list[Row]:
        rows = self._rows(pending, outcome)
        if outcome.error is not None or not (rows or has_rows):  # Every input is accounted for.
            rows.append(self._layout.row(pending.item, {}, outcome.error))
        self._sink.complete(pending, rows, outcome)
        return rows

    def _rows(self, pending: Pending, outcome: Outcome) -> list[Row]:
        return [self._layout.row(pending.item, values, None) for values in outcome.rows]

    def _show(self, rows: list[Row]) -> None:
        if self._observe is not None:
            for row in rows:
                self._observe(row)

    def _as_shown(self, message: str, pending: Pending) -> str:
        """Have a message name the input as its row does, and the output as it will be called."""
        item, message = pending.item, self._reporter.reword(message)
        if pending.output is not None and pending.target is not None:
            message = message.replace(str(pending.output), str(pending.target))
        if item.error or item.path in ("-", ""):
            return message
        if item.location not in message:
            return f"{item.path}: {message}"
        return message.replace(item.location, item.path)
