"""The flags of a run over many inputs, for the commands that need only some of them."""

from pathlib import Path
from typing import Annotated

import typer

InputsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        show_default=False,
        help="Audio files, folders, lists (.csv, .tsv, .jsonl, .txt) or datasets. "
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
SegmentsOption = Annotated[
    bool | None,
    typer.Option(
        "--segments/--no-segments",
        show_default=False,
        help="Whether a list's times choose a stretch of each file. By default they do.",
    ),
]
TimesOption = Annotated[
    str | None,
    typer.Option("--times", metavar="START,END", help="The list's columns of times."),
]
TrackOption = Annotated[
    int | None,
    typer.Option("--track", min=0, metavar="N", help="A video's sound track, from 0."),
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
    bool,
    typer.Option("--resume", help="Go on: do only new, changed and failed files."),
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
SampleRateOption = Annotated[
    int | None,
    typer.Option(
        "--sample-rate",
        metavar="HZ",
        help="Read raw PCM at this rate, usually from -, and write each row as it comes.",
    ),
]
ChannelsOption = Annotated[
    int | None, typer.Option("--channels", min=1, metavar="N", help="Of raw PCM; 1 by default.")
]
SampleFormatOption = Annotated[
    str | None,
    typer.Option(
        "--sample-format", metavar="NAME", help="Of raw PCM: s16le (default), s32le, f32le or u8."
    ),
]
