"""One run over a corpus, from listed inputs to stored results."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

from speechzoo.batch.jobs import Job, Outcome
from speechzoo.batch.output import Output, choose_format, open_sink
from speechzoo.batch.progress import Progress
from speechzoo.batch.sinks import Sink, StreamSink
from speechzoo.batch.workers import run_here, run_in_processes, usable_cores
from speechzoo.errors import SpeechZooError, UsageError
from speechzoo.tables.delimited import Row, key
from speechzoo.tables.formats import AlignedTable, Format
from speechzoo.tables.inputs import Inputs, Item

_WIDEST_ALIGNED = 80
_RESULT_WIDTHS = {"start": 8, "end": 8, "text": 48, "words": -1}  # -1: only in JSON.


@dataclass(frozen=True)
class Resources:
    """Where the work is done."""

    jobs: int | None = None
    scheduler: str | None = None


class Layout:
    """The columns of the results: the path, the list's own columns, the values, model and error."""

    def __init__(self, job: Job, inputs: Inputs) -> None:
        self._job = job
        self.path_columns: Sequence[str] = [job.path_column]
        ours = {job.path_column, *job.columns, "model", "error"}
        self._names = {}
        for name in inputs.columns:  # A list's own `model` column, say, is kept as `input_model`.
            renamed = name
            while key(renamed) in ours or (renamed != name and renamed in inputs.columns):
                renamed = f"input_{renamed}"
            self._names[name] = renamed
        self.columns = {
            job.path_column: min(inputs.longest_path, _WIDEST_ALIGNED),
            **{self._names[c]: min(w, _WIDEST_ALIGNED) for c, w in inputs.columns.items()},
            **{name: _RESULT_WIDTHS.get(name, 0) for name in job.columns},
            "model": len(job.model_name),
            "error": 0,
        }

    def rows(self, item: Item, outcome: Outcome) -> list[Row]:
        """At least one row, so that every file is accounted for."""
        shared = {self._job.path_column: item.path}
        shared |= {self._names[name]: value for name, value in item.cells.items()}
        last = {"model": self._job.model_name, "error": outcome.error}
        return [shared | row | last for row in outcome.rows or [{}]]


def run_corpus(
    job: Job,
    inputs: Inputs,
    output: Output,
    resources: Resources,
    *,
    quiet: bool = False,
    layout: Layout | None = None,
    echo: bool = False,
    observe: Callable[[Row], None] | None = None,
) -> int:
    """Process every file that is not done yet, and return how many of all have failed.

    Args:
        quiet: Show no progress and no summary; errors and warnings still appear.
        echo: Show a table on standard output as well as writing `output`.
        observe: Is given each new row.
    """
    if resources.scheduler is not None and inputs.has_streams:
        raise UsageError("A cluster cannot read this machine's pipes. Save the audio to a file.")
    layout = layout or Layout(job, inputs)
    format = choose_format(output, job, inputs, layout.columns, layout.path_columns)
    progress = Progress(quiet=quiet)
    with contextlib.ExitStack() as stack:
        sink = open_sink(output, format, job, inputs, progress.emit, stack)
        sinks = [sink]
        if echo:
            sinks.append(StreamSink(progress.emit, AlignedTable(layout.columns)))
        count = sum(1 for _ in sink.pending(inputs)) if output.resume else inputs.count
        failed, written = sink.failed_before, 0
        paths = (_location(item) for item in sink.pending(inputs) if item.error is None)
        outcomes = _outcomes(job, paths, count, resources, inputs.has_streams)
        try:
            with contextlib.closing(outcomes), progress:
                progress.start(inputs.count, inputs.count - count)
                for item in sink.pending(inputs):
                    outcome = Outcome(error=item.error) if item.error else next(outcomes)
                    outcome = _as_shown(outcome, item)
                    _report(outcome, progress)
                    rows = layout.rows(item, outcome)
                    for each in sinks:
                        each.write(item, rows)
                    if observe is not None:
                        for row in rows:
                            observe(row)
                    failed += outcome.error is not None
                    written += 1
                    progress.advance()
                for each in sinks:
                    each.finish()
        except BrokenPipeError:
            raise
        except (KeyboardInterrupt, SpeechZooError, OSError) as error:
            if sink.resumable and written:
                progress.say(
                    f"{inputs.count - count + written:,} of {inputs.count:,} files are in "
                    f"{output.path}. Add --resume to go on from there."
                )
            if isinstance(error, OSError) and error.strerror and not error.filename:
                error.filename = str(output.path or "standard output")
            raise
    if not quiet and (inputs.count > 1 or output.resume):
        progress.say(_summary(inputs.count, count, failed, progress.seconds, format, sink))
    return failed


def _outcomes(
    job: Job, paths: Iterable[str], count: int, resources: Resources, has_streams: bool
) -> Generator[Outcome, None, None]:
    if resources.scheduler is not None:
        from speechzoo.batch.cluster import run_on_cluster

        return run_on_cluster(job, paths, count, resources.scheduler)
    cores = resources.jobs or usable_cores()
    # Each process would take its own copy of the model to an accelerator.
    one_process = has_streams or (job.providers and resources.jobs is None)
    processes = 1 if one_process else min(cores, count)
    if processes <= 1:
        return run_here(job, paths, cores)
    return run_in_processes(job, paths, processes, cores // processes)


def _location(item: Item) -> str:
    """A path that means the same to a worker with another current folder."""
    return item.path if item.path in ("-", "") else os.path.join(os.getcwd(), item.path)  # noqa: PTH109, PTH118


def _as_shown(outcome: Outcome, item: Item) -> Outcome:
    """Have messages name the file as its row does."""
    if outcome.error is None and not outcome.warnings:
        return outcome
    location = _location(item)

    def shown(message: str) -> str:
        if item.error or item.path in ("-", ""):
            return message
        if location not in message:
            return f"{item.path}: {message}"
        return message.replace(location, item.path)

    error = outcome.error and shown(outcome.error)
    return Outcome(outcome.rows, error, [shown(message) for message in outcome.warnings])


def _report(outcome: Outcome, progress: Progress) -> None:
    for message in dict.fromkeys(outcome.warnings):
        progress.say(f"warning: {message}")
    if outcome.error is not None:
        progress.say(f"error: {outcome.error}")


def _summary(total: int, new: int, failed: int, seconds: float, format: Format, sink: Sink) -> str:
    summary = f"{new:,} file{'s' * (new != 1)} in {seconds:,.1f} s"
    if new < total:
        summary += f", after {total - new:,} done before"
    if failed:
        summary += f"; {failed:,} failed"
        if sink.failed_before and format.shows_errors and "error" in format.columns:
            summary += " (see the error column)"
    return summary + "."
