"""`speechzoo evaluate`: NISQA's `run_evaluate.py`, with flags instead of edits."""

import os
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from speechzoo.cli import common
from speechzoo.cli import corpus_options as shared
from speechzoo.cli.console import say
from speechzoo.cli.results import ResultTable
from speechzoo.cli.runs import AudioRun
from speechzoo.errors import InputError, UsageError
from speechzoo.files import expand_home
from speechzoo.tables.delimited import Row
from speechzoo.tasks.nisqa import Nisqa
from speechzoo.tasks.nisqa.rows import ScoreRows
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
    if model is None and (channel is not None or scheduler is not None):
        flag = "--scheduler" if channel is None else "--channel"
        raise UsageError(f"{flag} applies to scoring, so it needs --model.")
    tables = [expand_home(name) for name in (table, conditions) if name]
    destination = ResultTable(output, format, overwrite=overwrite, inputs=tables)
    picture = None if plot is None else Picture(plot, overwrite=overwrite, results=destination.path)

    files = read_ratings(table, encoding, mos_column)
    files.require("mos", "Name the column of ratings with --mos-column.", called=mos_column)
    per_condition = None
    if conditions is not None:
        per_condition = read_ratings(conditions, encoding, mos_column)
        per_condition.require("mos", "Add each condition's rating.", called=mos_column)
    if model is not None:
        run = AudioRun(
            list_file=table,
            model=model,
            output=os.devnull,
            column=column,
            data_dir=data_dir,
            encoding=encoding,
            channel=channel,
            jobs=jobs,
            scheduler=scheduler,
            revision=revision,
            quiet=quiet,
        )
        _predict(files, run, table)
    files.require("mos_pred", "Pass --model to score the files that it lists.")
    if model is None and {"start", "end"} <= set(files.columns):
        say(
            f"warning: {files.name} seems to have a row for each window; each counts as a file. "
            "To compare whole files, score them without --window."
        )

    results = evaluation.evaluate(files, per_condition, mapping)
    names = ["dimension", "db", *evaluation.FILE_COLUMNS]
    if conditions is not None:
        names += evaluation.CONDITION_COLUMNS
    destination.write(names, evaluation.report(results))
    if picture is not None:
        draw_evaluation(picture, results, mapping)
    if unscored := int(np.isnan(files.numbers["mos_pred"]).sum()):
        say(f"error: {files.name}: left out {unscored:,} of its rows, for lack of a prediction.")
        raise typer.Exit(1)


def _predict(files: Ratings, run: AudioRun, table: str) -> None:
    """Replace any predictions in `files` with the model's."""
    rows = ScoreRows(run.loader(Nisqa), run.channel)
    names = [column.name for column in rows.columns]
    scores: list[list[float | None]] = []

    def keep(row: Row) -> None:
        scores.append([row.get(name) for name in names])

    run.process(rows, observe=keep)
    if len(scores) != len(files.numbers["mos"]):
        raise InputError(
            f"{table} has {len(files.numbers['mos']):,} rows under the header of its ratings, but "
            f"{len(scores):,} under that of its paths. Give it one header."
        )
    for name in [name for name in files.numbers if name.endswith("_pred")]:
        del files.numbers[name]
    files.numbers.update(zip(names, np.array(scores, dtype=np.float64).T, strict=True))
