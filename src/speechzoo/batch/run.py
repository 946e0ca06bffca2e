"""One run over a corpus, from listed inputs to stored results."""

import contextlib
import itertools
import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from speechzoo.batch.backlog import Backlog
from speechzoo.batch.layout import RowLayout
from speechzoo.batch.local import run_here, run_in_processes, usable_cores
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.sinks import STANDARD_OUTPUT, NoPlaceError, Sink
from speechzoo.errors import SpeechZooError, UsageError
from speechzoo.messages import Message
from speechzoo.tables.formats import escape_controls
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Row

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where the work is done."""

    jobs: int | None = None
    scheduler: str | None = None
    threads: int | None = None


class Reporter(Protocol):
    """How a run reaches its user. Warnings and errors are logged."""

    def start(self, total: int, done: int) -> None: ...

    def advance(self) -> None: ...

    def word(self, message: Message) -> str:
        """The text, with its options named as this user knows them."""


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
    sink: Sink,
    layout: RowLayout,
    placement: Placement,
    reporter: Reporter,
    observe: Callable[[Row], None] | None = None,
) -> Summary:
    """Process every input that is not done yet. `observe` is given each new row."""
    # Workers run ahead of the sink, but outcomes come back in the order of the requests. An item
    # that was faulty in its list is never sent, and gets its error row in its turn.
    to_send, to_store = itertools.tee(sink.requests())
    faultless = (request for request in to_send if request.item.error is None)
    outcomes = _dispatch(rows, faultless, sink, inputs, placement)
    recorder = _Recorder(sink, layout, reporter, observe)
    for location in rows.loader.locations:
        location.bundle()  # Any download happens once, here, and not in each worker.

    began = time.monotonic()
    reporter.start(inputs.count, sink.done_before)
    try:
        with contextlib.closing(outcomes):
            for request in to_store:
                if request.item.error is None:
                    recorder.record(request, outcomes)
                else:
                    recorder.record(request, iter([Outcome(error=Message(request.item.error))]))
        sink.finish()
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, SpeechZooError, OSError) as error:
        if sink.resumable and recorder.processed:
            _say_how_to_go_on(sink, sink.done_before + recorder.processed, inputs.count)
        if isinstance(error, OSError) and error.strerror and not error.filename:
            error.filename = "standard output" if sink.path == STANDARD_OUTPUT else str(sink.path)
        raise
    seconds = time.monotonic() - began
    return Summary(recorder.processed, sink.done_before, recorder.failed, seconds, recorder.totals)


def _say_how_to_go_on(sink: Sink, done: int, total: int) -> None:
    advice = "{done:,} of {total:,} files are in {path}. Add `resume` to go on from there."
    logger.info(Message(advice, done=done, total=total, path=sink.path))


def _dispatch(
    rows: Rows[Model], requests: Iterable[Request], sink: Sink, inputs: Inputs, placement: Placement
) -> Generator[Outcome, None, None]:
    """Compute on a cluster, in this process or in several. Nothing starts until it is read."""
    count = inputs.count - sink.done_before
    backlog = Backlog(requests, count, rows.batch_bytes)
    has_pipes = inputs.has_streams or sink.needs_this_process
    if placement.scheduler is not None:
        from speechzoo.batch.cluster import run_on_cluster

        if has_pipes:
            raise UsageError("A cluster cannot use this machine's pipes. Name files instead.")
        return run_on_cluster(rows, backlog, placement.scheduler)
    cores = placement.jobs or usable_cores()
    # A worker would hold back an input's rows until it has them all.
    prefers_one = bool(placement.threads or rows.incremental)
    is_frozen = getattr(sys, "frozen", False)  # Then `sys.executable` is not Python.
    needs_one = has_pipes or is_frozen or placement.jobs == 1
    if inputs.count == 1 or needs_one or (prefers_one and placement.jobs is None):
        return run_here(rows, backlog, placement.threads or cores)
    # Even one core, or one file that is left, gets a worker: a crash then costs only its own row.
    processes = max(min(cores, count), 1)
    return run_in_processes(rows, backlog, processes, placement.threads or cores // processes)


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

    def record(self, request: Request, outcomes: Iterator[Outcome]) -> None:
        """Take the outcomes of one input, up to its complete one."""
        has_rows = False
        while not (outcome := self._take(request, outcomes)).complete:
            rows = self._rows(request, outcome)
            self._sink.write(request, rows)
            self._pass_to_observer(rows)
            has_rows = True
        try:
            self._complete(request, outcome, has_rows)
        except NoPlaceError as error:
            self._complete(request, Outcome(error=error.message), has_rows)
        self.processed += 1
        self._reporter.advance()

    def _take(self, request: Request, outcomes: Iterator[Outcome]) -> Outcome:
        outcome = next(outcomes)
        for message in dict.fromkeys(outcome.warnings):
            logger.warning(escape_controls(self._worded(message, request)))
        return outcome

    def _complete(self, request: Request, outcome: Outcome, has_rows: bool) -> None:
        error = None if outcome.error is None else self._worded(outcome.error, request)
        rows = self._rows(request, outcome)
        if error is not None or not (rows or has_rows):  # Every input is accounted for.
            rows.append(self._layout.row(request.item, {}, error))
        self._sink.complete(request, rows, outcome)
        self._pass_to_observer(rows)
        if error is not None:
            logger.error(escape_controls(error))
            self.failed += 1
        self.totals.update(outcome.totals)

    def _rows(self, request: Request, outcome: Outcome) -> list[Row]:
        return [self._layout.row(request.item, values, None) for values in outcome.rows]

    def _pass_to_observer(self, rows: list[Row]) -> None:
        if self._observe is not None:
            for row in rows:
                self._observe(row)

    def _worded(self, message: Message, request: Request) -> str:
        """The message, naming the input as its row does, and the output as it will be called."""
        item = request.item
        shown = {item.source_name: item.path, str(request.output): str(request.target)}
        if message.path is None and item.error is None and item.path != "-":
            message = Message("{path}: {text}", path=item.path, text=message)
        elif message.path in shown:
            message = Message(message.template, **{**message.fields, "path": shown[message.path]})
        return self._reporter.word(message)
