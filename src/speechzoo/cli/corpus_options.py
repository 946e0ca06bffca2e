"""The options that `score`, `detect` and `transcribe` share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions

InputsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        show_default=False,
        help="Audio files, folders, or lists of files (.csv, .tsv, .jsonl, .txt). "
        "Give - for audio on standard input.",
    ),
]
ListOption = Annotated[
    str | None,
    typer.Option("--list", metavar="FILE", help="A list with any name, or - for standard input."),
]
ColumnOption = Annotated[
    str | None, typer.Option("--column", metavar="NAME", help="The list's column of audio paths.")
]
DataDirOption = Annotated[
    Path | None,
    typer.Option("--data-dir", metavar="FOLDER", help="Where the list's relative paths start."),
]
EncodingOption = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The list's encoding, if not UTF-8 or UTF-16."),
]
TargetOption = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="PATH", help="Write here instead of standard output."),
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        "-f",
        metavar="NAME",
        help="table, csv, tsv, jsonl or json. By default, the output's extension decides; "
        "a terminal gets a table, and anything else CSV.",
    ),
]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Keep the results in the output, and do the other files.")
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Cores to use; all by default."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
]
QuietOption = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]


@contextlib.contextmanager
def listed_inputs(
    arguments: list[str] | None, list_file: str | None, options: ListOptions
) -> Iterator[Inputs]:
    """Everything that the command line names, in its order."""
    if not arguments and list_file is None:
        raise UsageError("Name at least one INPUT: an audio file, a folder or a list of files.")
    if options.data_dir is not None:
        options = ListOptions(options.column, expand_home(options.data_dir), options.encoding)
    with Inputs() as inputs:
        inputs.add_arguments(arguments or [], options)
        if list_file is not None:
            inputs.add_list(list_file, options)
        if not inputs.lists and (options.column is not None or options.data_dir is not None):
            flag = "--data-dir" if options.column is None else "--column"
            raise UsageError(f"{flag} applies to a list, but no INPUT is one. Leave it out.")
        yield inputs


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set; the task's own defaults stand for the rest."""
    return {name: value for name, value in options.items() if value is not None}
