"""`speechzoo detect`: where there is speech, by Silero VAD."""

from typing import Annotated

import typer

from speechzoo.batch.jobs import DetectJob
from speechzoo.batch.output import Output
from speechzoo.batch.run import Resources, run_corpus
from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.tables.lists import ListOptions


def command(
    inputs: shared.InputsArgument = None,
    model: common.ModelOption = "silero_vad",
    output: shared.TargetOption = None,
    format: shared.FormatOption = None,
    resume: shared.ResumeOption = False,
    overwrite: common.OverwriteOption = False,
    channel: common.ChannelOption = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, metavar="P", help="Speech starts at this probability.")
    ] = 0.5,
    min_speech: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Drop speech that is no longer.")
    ] = 0.25,
    max_speech: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Split longer speech at a pause.")
    ] = None,
    min_silence: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="A shorter pause ends no segment.")
    ] = 0.1,
    padding: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Add this at both ends of a segment.")
    ] = 0.03,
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
    """Find speech with Silero VAD: one row for each segment, with its start and end in seconds."""
    destination = Output(output, format, resume, overwrite)
    options = shared.given(
        channel=channel,
        threshold=threshold,
        min_speech=min_speech,
        max_speech=max_speech,
        min_silence=min_silence,
        padding=padding,
    )
    with shared.listed_inputs(inputs, list_file, ListOptions(column, data_dir, encoding)) as files:
        bundle = common.bundle_for("silero_vad", model, revision)
        job = DetectJob(bundle, options, tuple(provider or ()))
        failed = run_corpus(job, files, destination, Resources(jobs, scheduler), quiet=quiet)
    raise typer.Exit(1 if failed else 0)
