"""The one group of options of every command that runs a model over inputs."""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import typer

from speechzoo.audio.raw import RawPcm
from speechzoo.batch.layout import RowLayout, StandardLayout
from speechzoo.batch.opening import open_sink
from speechzoo.batch.output import Output
from speechzoo.batch.rows import Model, Row, Rows
from speechzoo.batch.run import Placement, Summary, run_corpus
from speechzoo.batch.sinks import Sink
from speechzoo.bundle.blueprint import ready_names
from speechzoo.bundle.location import READY, LocalBundle, Location
from speechzoo.cli import common
from speechzoo.cli import corpus_options as flags
from speechzoo.cli.console import deferred_interrupt, say
from speechzoo.cli.option_groups import with_run_options
from speechzoo.cli.progress import Progress
from speechzoo.errors import InputError, UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, is_stream
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import AUDIO_SUFFIXES, leads_to_a_file
from speechzoo.tasks.base import Task
from speechzoo.tasks.ready import ReadyModel
from speechzoo.tasks.resolver import ModelLoader, resolve

__all__ = ["AudioRun", "LiveRun", "Run", "Summary", "batch_command"]

AnyTask = TypeVar("AnyTask", bound=Task)


@dataclass(frozen=True, kw_only=True)
class Run:
    """What to read, with which model, where to compute and where to write."""

    inputs: flags.InputsArgument = None
    model: common.ModelOption = ""
    output: flags.TargetOption = None
    format: flags.FormatOption = None
    resume: flags.ResumeOption = False
    overwrite: common.OverwriteOption = False
    list_file: flags.ListOption = None
    column: flags.ColumnOption = None
    data_dir: flags.DataDirOption = None
    encoding: flags.EncodingOption = None
    jobs: flags.JobsOption = None
    threads: common.ThreadsOption = None
    scheduler: flags.SchedulerOption = None
    provider: common.ProviderOption = None
    revision: common.RevisionOption = None
    quiet: flags.QuietOption = False

    @property
    def destination(self) -> Output:
        return Output(self.output, self.format, self.resume, self.overwrite, sys.stdout.isatty())

    @property
    def placement(self) -> Placement:
        return Placement(self.jobs, self.scheduler, self.threads)

    @property
    def list_options(self) -> ListOptions:
        data_dir = None if self.data_dir is None else expand_home(self.data_dir)
        return ListOptions(self.column, data_dir, self.encoding)

    def loader(self, task: type[AnyTask]) -> ModelLoader[AnyTask]:
        """The model that was asked for. It is not fetched until `process` has checked the rest."""
        return self.loader_of(task, self.model, self.revision)

    def loader_of(
        self, task: type[AnyTask], model: str, revision: str | None = None
    ) -> ModelLoader[AnyTask]:
        """The same for any other model that a command uses."""
        location = resolve(model, revision)
        is_on_hub = not isinstance(location, LocalBundle | ReadyModel)
        if is_on_hub and self.list_file is None:  # Its loader already needs the network.
            named = [Item(os.path.expanduser(each)) for each in self.inputs or ()]  # noqa: PTH111
            _refuse_download_for_nothing(named, [location])
        return ModelLoader(task, location, self.provider)

    @contextlib.contextmanager
    def listed(
        self,
        suffixes: Sequence[str] = AUDIO_SUFFIXES,
        *,
        skip: Path | None = None,
        find_lists: bool = True,
    ) -> Iterator[Inputs]:
        """Everything that the command line names, in its order.

        Args:
            suffixes: The files that a folder gives.
            skip: A folder to leave out, if results would be taken for inputs by the next run.
            find_lists: Whether an INPUT may be a list or a dataset. `--list` always names one.
        """
        if not self.inputs and self.list_file is None:
            raise UsageError("Name at least one INPUT: a file, a folder or a list of files.")
        with Inputs(suffixes, skip) as inputs:
            for argument in self.inputs or ():
                if find_lists or is_stream(argument) or expand_home(argument).is_dir():
                    inputs.add_arguments([argument], self.list_options)
                else:
                    inputs.add(Item(os.path.expanduser(argument)))  # noqa: PTH111
            if self.list_file is not None:
                inputs.add_list(self.list_file, self.list_options)
            for name in ("column", "data_dir", "segments", "times"):
                if getattr(self.list_options, name) and not inputs.lists:
                    flag = name.replace("_", "-")
                    raise UsageError(f"--{flag} applies to a list, but no INPUT is one.")
            yield inputs

    def process(
        self,
        rows: Rows[Model],
        inputs: Inputs | None = None,
        *,
        layout: RowLayout | None = None,
        observe: Callable[[Row], None] | None = None,
        opener: Callable[..., Sink] = open_sink,
    ) -> Summary:
        """Compute and write the rows of all inputs, by default those that are `listed`.

        Args:
            layout: Makes whole rows, if not in the usual way.
            observe: Is given each new row.
            opener: Takes the place of `open_sink`, for results of another shape.
        """
        output = self.destination
        with contextlib.ExitStack() as stack:
            inputs = inputs or stack.enter_context(self.listed())
            _refuse_download_for_nothing(inputs, rows.loader.locations)
            layout = layout or StandardLayout(rows, inputs)
            progress = stack.enter_context(Progress(quiet=self.quiet))
            sink = opener(output, rows, layout.columns, inputs, progress.emit, stack)
            summary = run_corpus(rows, inputs, sink, layout, self.placement, progress, observe)
        if not self.quiet and (summary.processed > 1 or self.resume):
            say(_describe(summary))
        if totals := rows.summarize(summary.totals):
            say(totals)
        return summary


@dataclass(frozen=True, kw_only=True)
class AudioRun(Run):
    """A run over recordings."""

    channel: common.ChannelOption = None
    track: flags.TrackOption = None
    segments: flags.SegmentsOption = None
    times: flags.TimesOption = None

    @property
    def list_options(self) -> ListOptions:
        return dataclasses.replace(
            super().list_options,
            segments=self.segments,
            times=self._time_columns(),
            track=self.track,
            channel_column=self.channel is None,
        )

    def _time_columns(self) -> tuple[str, str] | None:
        if self.times is None:
            return None
        start, _, end = (name.strip() for name in self.times.partition(","))
        if not (start and end):
            raise UsageError("--times names two columns, as in --times start,end.")
        if self.segments is False:
            raise UsageError("--times uses a list's times, and --no-segments does not. Choose one.")
        return start, end


@dataclass(frozen=True, kw_only=True)
class LiveRun(AudioRun):
    """A run that can also follow raw PCM as it arrives."""

    sample_rate: flags.SampleRateOption = None
    channels: flags.ChannelsOption = None
    sample_format: flags.SampleFormatOption = None

    @property
    def is_live(self) -> bool:
        """Whether the input is raw PCM on standard input, which only Ctrl-C may ever end."""
        return self.sample_rate is not None and self.inputs == ["-"]

    @property
    def pcm(self) -> RawPcm | None:
        """None if the inputs are ordinary audio files."""
        if self.sample_rate is None:
            if self.channels is not None or self.sample_format is not None:
                raise UsageError(
                    "--channels and --sample-format describe raw PCM: add --sample-rate."
                )
            return None
        pcm = RawPcm(
            self.sample_rate, self.channels or 1, self.sample_format or RawPcm.sample_format
        )
        if isinstance(self.channel, int) and self.channel >= pcm.channels:
            raise UsageError(f"--channel counts from 0, and --channels is {pcm.channels}.")
        return pcm


def _refuse_download_for_nothing(items: Iterable[Item], locations: Sequence[Location]) -> None:
    """Stop before a model's first use if no input exists. Otherwise each gets its error row."""
    missing = []
    for item in items:
        if item.error or is_stream(item.path) or leads_to_a_file(Path(item.path)):
            return
        missing.append(item.path)
    if missing and not all(location.is_on_disk for location in locations):
        raise InputError(
            "{path} does not exist{others}. Check the path.",
            path=missing[0],
            others=", nor does any other input" if len(missing) > 1 else "",
        )


def _model_to_go_on_with(run: Run, command: str) -> str | None:
    """The model with which the results that are to be resumed were begun."""
    earlier = run.destination.earlier_run(command)
    if earlier is None:
        return None
    if earlier.source is not None:
        return earlier.source
    for name in ready_names():  # The journal has only the name that the model has in the rows.
        if earlier.model in (name, resolve(READY + name).outline.settings.get("name")):
            return name
    return None


def batch_command(
    model: str, help: Mapping[str, str] | None = None
) -> Callable[[Callable[..., Summary]], Callable[..., None]]:
    """Make a command of a function whose first parameter is a `Run`, or a subclass of it.

    The command gets that group's flags beside the function's own, and exits with status 1 if any
    input failed.

    Args:
        model: The default of `--model`, unless a run that began with another is resumed.
        help: Other help for some of the group's options, by name.
    """

    def decorate(function: Callable[..., Summary]) -> Callable[..., None]:
        name = function.__module__.rpartition(".")[2]

        @functools.wraps(function)
        def command(run: Run, **arguments: object) -> None:
            if not run.model:
                run = dataclasses.replace(run, model=_model_to_go_on_with(run, name) or model)
            is_live = isinstance(run, LiveRun) and run.is_live
            with deferred_interrupt() if is_live else contextlib.nullcontext():
                summary = function(run, **arguments)
            raise typer.Exit(1 if summary.failed else 0)

        vars(command).update(default_model=model)
        model_help = f"{(help or {}).get('model', common.SOURCE_HELP)} By default, {model}."
        return with_run_options({**(help or {}), "model": model_help})(command)

    return decorate


def _describe(summary: Summary) -> str:
    files = "file" if summary.processed == 1 else "files"
    text = f"{summary.processed:,} {files} in {summary.seconds:,.1f} s"
    if summary.done_before:
        text += f", after {summary.done_before:,} done before"
    if summary.failed:
        text += f"; {summary.failed:,} failed"
    return text + "."
