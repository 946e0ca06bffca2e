"""`speechzoo transcribe`: text, word times and subtitles, and error rates against a reference."""

from dataclasses import replace
from typing import Annotated

import typer

from speechzoo.cli.recogniser import LanguageOption, choose_recogniser
from speechzoo.cli.runs import AudioRun, Summary, batch_command
from speechzoo.errors import UsageError
from speechzoo.tables.delimited import find_column
from speechzoo.tables.inputs import Inputs
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.rows import TranscriptRows
from speechzoo.tasks.transcription.task import Transcriber

_FORMAT_HELP = (
    "text, json, srt, vtt, table, csv, tsv or jsonl. By default, the output's extension decides; "
    "one file gives text, and several give a table on a terminal, else CSV."
)


@batch_command(model="whisper_base", help={"format": _FORMAT_HELP})
def command(
    run: AudioRun,
    language: LanguageOption = None,
    translate: Annotated[
        bool, typer.Option("--translate", help="Write English, whatever is spoken.")
    ] = False,
    reference: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The list's column of right texts, for error rates."),
    ] = None,
    max_piece: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help=f"The most that the model hears at once; {TranscribeOptions.max_piece:g} by "
            "default. Longer audio is cut at pauses.",
        ),
    ] = None,
) -> Summary:
    """Transcribe speech. If the output is a folder, each recording gets a file."""
    source, language = choose_recogniser(run.model, language)
    run = replace(run, model=source)
    with run.listed() as inputs:
        column = None if reference is None else _find_reference(inputs, reference)
        loader = run.loader(Transcriber)  # type: ignore[type-abstract]
        rows = TranscriptRows(loader, run.channel, max_piece, column, language, translate or None)
        model = loader.location.outline
        task_class(model.task).check(rows.options, model)
        return run.process(rows, inputs)


def _find_reference(inputs: Inputs, name: str) -> str:
    if not inputs.columns:
        raise UsageError("--reference names a column, so it needs a list or a dataset with texts.")
    if column := find_column(inputs.columns, name, "The list"):
        return column
    raise UsageError(f"No list has a column {name!r}. Choose from: {', '.join(inputs.columns)}.")
