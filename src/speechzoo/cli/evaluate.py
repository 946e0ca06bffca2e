"""`speechzoo evaluate`: NISQA's `run_evaluate.py`, with flags instead of edits."""

import os
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from speechzoo.batch.jobs import ScoreJob
from speechzoo.batch.output import TABLES, Output
from speechzoo.batch.run import Resources, run_corpus
from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.cli.console import say
from speechzoo.errors import InputError, UsageError
from speechzoo.files import atomic_output, expand_home
from speechzoo.tables.delimited import Row
from speechzoo.tables.formats import encode
from speechzoo.tables.lists import ListOptions
from speechzoo.workflows import evaluation
from speechzoo.workflows.mappings import MAPPINGS
from speechzoo.workflows.plots import Picture, draw_evaluation
from speechzoo.workflows.ratings import Ratings, read_ratings


def command(
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="A row for each file: mos (and noi, dis, col, loud), optionally db and con, "
            "and either predictions (mos_pred, ...) or, with --model, paths.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="SOURCE", help="Score the listed files with this."),
    ] = None,
    conditions: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="A row for each condition: db, con, mos, mos_ci, ..."),
    ] = None,
    mapping: Annotated[
        str, typer.Option(metavar="NAME", help=f"{', '.join(MAPPINGS)}.")
    ] = "first_order",
    mos_column: Annotated[
        str, typer.Option(metavar="NAME", help="The column of overall ratings.")
    ] = "mos",
    output: shared.TargetOption = None,
    format: shared.FormatOption = None,
    overwrite: common.OverwriteOption = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw predicted against rated, as .png, .svg or .pdf."),
    ] = None,
    channel: common.ChannelOption = None,
    column: shared.ColumnOption = None,
    data_dir: shared.DataDirOption = None,
    encoding: shared.EncodingOption = None,
    jobs: shared.JobsOption = None,
    scheduler: shared.SchedulerOption = None,
    revision: common.RevisionOption = None,
    quiet: shared.QuietOption = False,
) -> None:
    """Compare NISQA's predictions with listeners' ratings: Pearson r, RMSE and P.1401's RMSE*."""
    if mapping not in MAPPINGS:
        raise UsageError(f"Unknown mapping {mapping!r}. Choose {', '.join(MAPPINGS)}.")
    if model is not None and table == "-":
        raise UsageError("With --model, TABLE must be a file.")
    if model is None and (unused := shared.given(channel=channel, scheduler=scheduler)):
        raise UsageError(f"--{next(iter(unused))} applies to scoring, so it needs --model.")
    destination = Output(output, format, overwrite=overwrite)
    format_name, path = destination.format_name(list(TABLES)), destination.path
    if path is not None and path.is_file():
        tables = [expand_home(name) for name in (table, conditions) if name]
        if any(each.exists() and path.samefile(each) for each in tables):
            raise UsageError(f"{path} is also an input. Write the results to another file.")
        if not overwrite:
            raise UsageError(f"{path} exists. Choose another name, or pass --overwrite.")
    picture = None if plot is None else Picture(plot, overwrite=overwrite, results=path)

    files = read_ratings(table, encoding, mos_column)
    files.require("mos", "Name the column of ratings with --mos-column.", called=mos_column)
    per_condition = None
    if conditions is not None:
        per_condition = read_ratings(conditions, encoding, mos_column)
        per_condition.require("mos", "Add each condition's rating.", called=mos_column)
    if model is not None:
        job = ScoreJob(common.bundle_for("nisqa", model, revision), shared.given(channel=channel))
        options = ListOptions(column, data_dir, encoding)
        _predict(files, job, table, options, Resources(jobs, scheduler), quiet)
    files.require("mos_pred", "Pass --model to score the files that it lists.")
    if model is None and {"start", "end"} <= set(files.columns):
        say(
            f"warning: {files.name} seems to have a row for each window; each counts as a file. "
            "To compare whole files, score them without --window."
        )

    results = evaluation.evaluate(files, per_condition, mapping)
    _write(evaluation.report(results), conditions is not None, format_name, path)
    if picture is not None:
        draw_evaluation(picture, results, mapping)
    if unscored := int(np.isnan(files.numbers["mos_pred"]).sum()):
        say(f"error: {files.name}: left out {unscored:,} of its rows, for lack of a prediction.")
        raise typer.Exit(1)


def _predict(
    files: Ratings, job: ScoreJob, table: str, options: ListOptions, where: Resources, quiet: bool
) -> None:
    """Replace any predictions in `files` with the model's."""
    scores: list[list[float | None]] = []

    def keep(row: Row) -> None:
        scores.append([row.get(name) for name in job.columns])

    with shared.listed_inputs([], table, options) as inputs:
        run_corpus(job, inputs, Output(os.devnull), where, quiet=quiet, observe=keep)
    if len(scores) != len(files.numbers["mos"]):
        raise InputError(
            f"{table} has {len(files.numbers['mos']):,} rows under the header of its ratings, but "
            f"{len(scores):,} under that of its paths. Give it one header."
        )
    for name in [name for name in files.numbers if name.endswith("_pred")]:
        del files.numbers[name]
    files.numbers.update(zip(job.columns, np.array(scores, dtype=np.float64).T, strict=True))


def _write(rows: list[Row], has_conditions: bool, format_name: str, path: Path | None) -> None:
    names = ["dimension", "db", *evaluation.FILE_COLUMNS]
    names += evaluation.CONDITION_COLUMNS * has_conditions
    widths = dict.fromkeys(names, 0) | {"db": max(len(row["db"]) for row in rows)}
    format = TABLES[format_name](widths)
    data = encode(format.header() + format.render(rows) + format.footer())
    if path is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        with atomic_output(path, overwrite=True) as partial:
            partial.write_bytes(data)
