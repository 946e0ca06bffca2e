"""The one group of options of every command that runs a model over inputs."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar, get_args

import typer

from speechzoo.audio.raw import RawPcm
from speechzoo.audio.signatures import HEADERLESS_ADVICE
from speechzoo.batch.layout import RowLayout
from speechzoo.batch.output import Output
from speechzoo.batch.rows import Model, Row, Rows
from speechzoo.batch.run import Resources, Summary, run_corpus
from speechzoo.bundle.location import Location
from speechzoo.cli import common
from speechzoo.cli import corpus_options as flags
from speechzoo.cli.console import deferred_interrupt, say, with_flags
from speechzoo.cli.progress import Progress
from speechzoo.errors import InputError, UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, is_stream
from speechzoo.tables.lists import AUDIO_SUFFIXES, ListOptions
from speechzoo.tables.paths import leads_to_a_file
from speechzoo.tasks.base import Task
from speechzoo.tasks.resolver import ModelLoader, resolve

__all__ = ["AudioRun", "LiveRun", "Run", "Summary", "batch_command", "with_run_options"]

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
    def resources(self) -> Resources:
        return Resources(self.jobs, self.scheduler, self.threads)

    @property
    def list_options(self) -> ListOptions:
        data_dir = None if self.data_dir is None else expand_home(self.data_dir)
        return ListOptions(self.column, data_dir, self.encoding)

    def loader(self, task: type[AnyTask]) -> ModelLoader[AnyTask]:
        """The model that was asked for. Wrong usage is refused first, before any download."""
        return self.loader_of(task, self.model, self.revision)

    def loader_of(
        self, task: type[AnyTask], model: str, revision: str | None = None
    ) -> ModelLoader[AnyTask]:
        """The same for any other model that a command uses."""
        self._check_usage()
        named = [*(self.inputs or ()), *(() if self.list_file is None else [self.list_file])]
        location = resolve(model, revision)
        refuse_download_for_nothing(named, location)
        loader = ModelLoader(task, location, self.provider)
        location.bundle()  # once, here, and not in each worker
        return loader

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
        self._check_usage()
        with Inputs(suffixes, skip) as inputs:
            for argument in self.inputs or ():
                if find_lists or is_stream(argument) or expand_home(argument).is_dir():
                    inputs.add_arguments([argument], self.list_options)
                else:
                    inputs.add(Item(os.path.expanduser(argument)))  # noqa: PTH111
            if self.list_file is not None:
                inputs.add_list(self.list_file, self.list_options)
            for name in ("column", "data_dir", "segments"):
                if getattr(self.list_options, name) and not inputs.lists:
                    raise UsageError(f"`{name}` applies to a list, but no INPUT is one.")
            yield inputs

    def process(
        self,
        rows: Rows[Model],
        inputs: Inputs | None = None,
        *,
        layout: RowLayout | None = None,
        observe: Callable[[Row], None] | None = None,
    ) -> Summary:
        """Compute and write the rows of all inputs, by default those that are `listed`."""
        with contextlib.ExitStack() as stack:
            inputs = inputs or stack.enter_context(self.listed())
            progress = stack.enter_context(Progress(quiet=self.quiet, reword=self._reword))
            summary = run_corpus(
                rows,
                inputs,
                self.destination,
                self.resources,
                progress,
                layout=layout,
                observe=observe,
            )
        self.report(rows, summary)
        return summary

    def report(self, rows: Rows[Model], summary: Summary) -> None:
        if not self.quiet and (summary.processed > 1 or self.resume):
            say(_describe(summary))
        if totals := rows.summarize(summary.totals):
            say(totals)

    def _reword(self, message: str) -> str:
        return with_flags(message)

    def _check_usage(self) -> None:
        if not self.inputs and self.list_file is None:
            raise UsageError("Name at least one INPUT: a file, a folder or a list of files.")
        _ = self.destination  # `Output` checks its options as it is made.


@dataclass(frozen=True, kw_only=True)
class AudioRun(Run):
    """A run over recordings."""

    channel: common.ChannelOption = None
    segments: flags.SegmentsOption = False

    @property
    def list_options(self) -> ListOptions:
        return dataclasses.replace(super().list_options, segments=self.segments)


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
        if self.channel is not None and self.channel >= pcm.channels:
            raise UsageError(f"--channel counts from 0, and --channels is {pcm.channels}.")
        return pcm

    def _reword(self, message: str) -> str:
        return with_flags(message.replace(HEADERLESS_ADVICE, "for raw PCM, give --sample-rate"))


def refuse_download_for_nothing(paths: Sequence[str], location: Location) -> None:
    """Stop before a model's first use if no input exists. Otherwise each gets its error row."""
    is_any_there = any(is_stream(path) or leads_to_a_file(expand_home(path)) for path in paths)
    if not is_any_there and not location.is_on_disk:
        others = ", nor does any other input" if len(paths) > 1 else ""
        raise InputError(f"{paths[0]} does not exist{others}. Check the path.")


def batch_command(
    model: str, help: Mapping[str, str] | None = None
) -> Callable[[Callable[..., Summary]], Callable[..., None]]:
    """Make a command of a function whose first parameter is a `Run`, or a subclass of it.

    The command gets that group's flags beside the function's own, and exits with status 1 if any
    input failed.

    Args:
        model: The default of `--model`.
        help: Other help for some of the group's options, by name.
    """

    def decorate(function: Callable[..., Summary]) -> Callable[..., None]:
        @functools.wraps(function)
        def command(run: Run, **arguments: object) -> None:
            is_live = isinstance(run, LiveRun) and run.is_live
            with deferred_interrupt() if is_live else contextlib.nullcontext():
                summary = function(run, **arguments)
            raise typer.Exit(1 if summary.failed else 0)

        vars(command).update(default_model=model)
        return with_run_options(model, help)(command)

    return decorate


def with_run_options(
    model: str = "", help: Mapping[str, str] | None = None, *, without: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Only the flags of `batch_command`, for a command whose result is not the rows of its run.

    Args:
        without: The group's options that the command lacks, or declares in its own way.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        first, *own = inspect.signature(function).parameters.values()
        group = first.annotation
        shared = {
            name: _with_help(parameter, (help or {}).get(name))
            for name, parameter in inspect.signature(group).parameters.items()
            if name not in without
        }
        if "model" in shared:
            shared["model"] = shared["model"].replace(default=model)

        @functools.wraps(function)
        def command(**arguments: object) -> None:
            function(group(**{name: arguments.pop(name) for name in shared}), **arguments)

        # Typer makes the flags from a function's signature, so give `command` the joint one.
        own = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        parameters = [*own, *shared.values()]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(command).update(__signature__=inspect.Signature(parameters))
        return command

    return decorate


def _with_help(parameter: inspect.Parameter, help: str | None) -> inspect.Parameter:
    if help is None:
        return parameter
    kind, declaration = get_args(parameter.annotation)
    declaration = copy.copy(declaration)
    declaration.help = help
    return parameter.replace(annotation=Annotated[kind, declaration])


def _describe(summary: Summary) -> str:
    files = "file" if summary.processed == 1 else "files"
    text = f"{summary.processed:,} {files} in {summary.seconds:,.1f} s"
    if summary.done_before:
        text += f", after {summary.done_before:,} done before"
    if summary.failed:
        text += f"; {summary.failed:,} failed"
    return text + "."
