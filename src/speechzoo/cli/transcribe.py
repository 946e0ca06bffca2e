"""`speechzoo transcribe`: text, word times and subtitles, by Silero STT."""

from typing import Annotated

import typer

from speechzoo.batch.jobs import TranscribeJob
from speechzoo.batch.output import Output
from speechzoo.batch.run import Resources, run_corpus
from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.tables.lists import ListOptions

_FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        "-f",
        metavar="NAME",
        help="text, json, srt, vtt, table, csv, tsv or jsonl. By default, the output's extension "
        "decides; one file gives text, and several give a table on a terminal, else CSV.",
    ),
]


def command(
    inputs: shared.InputsArgument = None,
    model: common.ModelOption = "silero_stt",
    output: shared.TargetOption = None,
    format: _FormatOption = None,
    resume: shared.ResumeOption = False,
    overwrite: common.OverwriteOption = False,
    channel: common.ChannelOption = None,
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
    """Transcribe speech with Silero STT. If the output is a folder, each recording gets a file."""
    destination = Output(output, format, resume, overwrite)
    with shared.listed_inputs(inputs, list_file, ListOptions(column, data_dir, encoding)) as files:
        bundle = common.bundle_for("silero_stt", model, revision)
        job = TranscribeJob(bundle, shared.given(channel=channel), tuple(provider or ()))
        failed = run_corpus(job, files, destination, Resources(jobs, scheduler), quiet=quiet)
    raise typer.Exit(1 if failed else 0)
