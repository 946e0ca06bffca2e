"""`speechzoo evaluate`: NISQA's `run_evaluate.py`, with flags instead of edits."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from speechzoo.batch.output import files_read, protect_inputs
from speechzoo.cli.console import say
from speechzoo.cli.results import ResultTable
from speechzoo.cli.runs import AudioRun, with_run_options
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import is_dataset
from speechzoo.tables.items import Row
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.workflows import evaluation
from speechzoo.workflows.mappings import MAPPINGS
from speechzoo.workflows.plots import Picture, draw_evaluation
from speechzoo.workflows.ratings import Ratings, collect_ratings, read_ratings

_DEFAULT_MODEL = "nisqa"
_NAME_THE_RATINGS = "Name the column of ratings with --mos-column."


@with_run_options(without=("inputs", "model", "list_file", "resume"))
def command(
    run: AudioRun,
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="A row for each file: mos (and noi, dis, col, loud), optionally db and con, "
            "and either predictions (mos_pred, ...) or, with --model, paths. "
            "Without a header: a path and a rating.",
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
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw predicted against rated, as .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Compare NISQA's predictions with listeners' ratings: Pearson r, RMSE and P.1401's RMSE*."""
    if mapping not in MAPPINGS:
        raise UsageError(f"Unknown mapping {mapping!r}. Choose {', '.join(MAPPINGS)}.")
    if model is None and is_dataset(table):
        model = _DEFAULT_MODEL
    named = [expand_home(name) for name in (table, conditions) if name]
    destination = ResultTable(run.output, run.format, overwrite=run.overwrite, inputs=named)
    picture = None
    if plot is not None:
        picture = Picture(plot, overwrite=run.overwrite, results=destination.path, inputs=named)

    files = None if model is not None else read_ratings(table, run.encoding, mos_column)
    per_condition = None
    if conditions is not None:
        per_condition = read_ratings(conditions, run.encoding, mos_column)
        per_condition.require("mos", "Add each condition's rating.", called=mos_column)
    failed = 0
    if files is None or (not files.has_header and table != "-"):  # Then it has no predictions.
        scoring = dataclasses.replace(
            run,
            inputs=[table] if is_dataset(table) else None,
            list_file=None if is_dataset(table) else table,
            model=model or _DEFAULT_MODEL,
            output=os.devnull,
            format=None,
        )
        outputs = [path for path in (destination.path, picture and picture.path) if path]
        files, failed = _score(scoring, table, mos_column, outputs)
    else:
        for flag in ("channel", "scheduler", "threads", "provider"):
            if getattr(run, flag) not in (None, []):
                raise UsageError(f"--{flag} applies to scoring, so it needs --model.")
        _check_saved_scores(files, mos_column, run.segments)

    results = evaluation.evaluate(files, per_condition, mapping)
    names = ["dimension", "db", *evaluation.FILE_COLUMNS]
    if conditions is not None:
        names += evaluation.CONDITION_COLUMNS
    destination.write(names, evaluation.report(results))
    if picture is not None:
        draw_evaluation(picture, results, mapping)
    if unscored := failed or int(np.isnan(files.numbers["mos_pred"]).sum()):
        say(f"error: {files.name}: left out {unscored:,} of its rows, for lack of a prediction.")
        raise typer.Exit(1)


def _check_saved_scores(files: Ratings, mos_column: str, segments: bool) -> None:
    files.require("mos", _NAME_THE_RATINGS, called=mos_column)
    files.require("mos_pred", "Pass --model to score the files that it lists.")
    if {"start", "end"} <= set(files.columns) and not segments:
        say(
            f"warning: {files.name} seems to have a row for each window; each counts as a file. "
            "Score whole files without --window, or pass --segments if each row has its own rating."
        )


def _score(run: AudioRun, table: str, mos_column: str, outputs: list[Path]) -> tuple[Ratings, int]:
    """The listed files' ratings with the model's predictions, and how many files failed."""
    with run.listed() as inputs:
        rated = ((f"{table}, {item.path}", item.cells) for item in inputs if item.cells)
        files = collect_ratings(table, list(inputs.columns), rated, mos_column)
        files.require("mos", _NAME_THE_RATINGS, called=mos_column)
        rows = ScoreRows(run.loader(QualityModel), run.channel)
        protect_inputs(outputs, files_read(rows, inputs))
        scored: list[Row] = []
        summary = run.process(rows, inputs, observe=scored.append)
        predictions = [row for row, item in zip(scored, inputs, strict=True) if item.cells]
    return files.with_predictions(predictions), summary.failed
