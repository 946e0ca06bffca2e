"""`speechzoo score`: NISQA's speech quality for files, folders and lists."""

import math
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.batch.jobs import ScoreJob
from speechzoo.batch.output import Output
from speechzoo.batch.run import Resources, run_corpus
from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.errors import UsageError
from speechzoo.tables.lists import ListOptions


def command(
    inputs: shared.InputsArgument = None,
    model: common.ModelOption = "nisqa",
    output: shared.TargetOption = None,
    format: shared.FormatOption = None,
    resume: shared.ResumeOption = False,
    overwrite: common.OverwriteOption = False,
    channel: common.ChannelOption = None,
    window: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Score over time, in windows of this length."),
    ] = None,
    hop: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The step between windows; their length by default."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the scores to a .png, .svg or .pdf file."),
    ] = None,
    list_file: shared.ListOption = None,
    column: shared.ColumnOption = None,
    data_dir: shared.DataDirOption = None,
    encoding: shared.EncodingOption = None,
    jobs: shared.JobsOption = None,
    scheduler: shared.SchedulerOption = None,
    provider: common.ProviderOption = None,
    revision: common.RevisionOption = None,
    quiet: shared.QuietOption = False,
) -> None:
    """Predict speech quality with NISQA. Scores run from about 1 (bad) to 5 (excellent)."""
    if hop is not None and window is None:
        raise UsageError("--hop is the step between windows, so it needs --window.")
    for flag, seconds in shared.given(window=window, hop=hop).items():
        if not 0 < seconds < math.inf:
            raise UsageError(f"--{flag} must be a positive number of seconds, not {seconds:g}.")
    destination = Output(output, format, resume, overwrite)
    options = shared.given(channel=channel, window=window, hop=hop)
    with shared.listed_inputs(inputs, list_file, ListOptions(column, data_dir, encoding)) as files:
        job = ScoreJob(common.bundle_for("nisqa", model, revision), options, tuple(provider or ()))
        limit = job.bundle.manifest.settings["max_seconds"]
        if window is not None and window > limit:
            raise UsageError(f"--window {window:g} is over this model's limit of {limit:g} s.")
        picture = None
        if plot is not None:
            from speechzoo.workflows.plots import ScorePlot

            picture = ScorePlot(plot, job, destination)
        resources, observe = Resources(jobs, scheduler), picture.add if picture else None
        failed = run_corpus(job, files, destination, resources, quiet=quiet, observe=observe)
    if picture is not None:
        picture.save()
    raise typer.Exit(1 if failed else 0)
