"""`speechzoo evaluate`: NISQA's `run_evaluate.py`, with flags instead of edits."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.cli.console import say
from speechzoo.cli.option_groups import with_run_options
from speechzoo.cli.panel import panel_of
from speechzoo.cli.predictions import ScaleOption, predict
from speechzoo.cli.results import FORMAT_HELP, ResultTable
from speechzoo.cli.runs import AudioRun
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import is_dataset
from speechzoo.tables.lists import ListOptions
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.workflows import evaluation
from speechzoo.workflows.mappings import MAPPINGS
from speechzoo.workflows.plots.agreement import draw_evaluation
from speechzoo.workflows.plots.picture import Picture
from speechzoo.workflows.ratings import Ratings, ratings_of, read_ratings
from speechzoo.workflows.scales import Scale, parse_scale
from speechzoo.workflows.utterances import is_prediction

_DEFAULT_MODEL = "nisqa"
_HELP = {
    "format": FORMAT_HELP,
    "segments": "Count a file's stretches as files, or average them as its windows.",
}


@with_run_options(help=_HELP, without=("inputs", "model", "list_file", "resume"))
def command(
    run: AudioRun,
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="A row for each file or rating: mos (and noi, dis, col, loud), optionally db "
            "and con, and either predictions (mos_pred, ...) or, with --model, paths. "
            "Without a header: a path and a rating.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", metavar="SOURCE", help="Score the files with this, or with A,B."
        ),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="Take the predictions from these results of `score`."),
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
    scale: ScaleOption = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw predicted against rated, as .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Compare predictions with listeners' ratings: correlations, RMSE and P.1401's RMSE*."""
    if mapping not in MAPPINGS:
        raise UsageError(f"Unknown mapping {mapping!r}. Choose {', '.join(MAPPINGS)}.")
    if model is not None and scores is not None:
        raise UsageError("--model makes the predictions and --scores reads them. Choose one.")
    limits = parse_scale(scale)
    if model is None and scores is None and is_dataset(table):
        model = _DEFAULT_MODEL
    named = [expand_home(name) for name in (table, scores, conditions) if name]
    destination = ResultTable(run.output, run.format, overwrite=run.overwrite, inputs=named)
    picture = None
    if plot is not None:
        picture = Picture(plot, overwrite=run.overwrite, results=destination.path, inputs=named)

    per_condition = None
    if conditions is not None:
        per_condition = read_ratings(conditions, ListOptions(encoding=run.encoding), mos_column)
        per_condition.check(mos_column, limits)
    earlier = None if scores is None else read_ratings(scores, ListOptions())
    files = None if model else read_ratings(table, run.list_options, mos_column, earlier)
    if files is None or not (files.has_header or scores or table == "-"):
        outputs = [path for path in (destination.path, picture and picture.path) if path]
        scoring = dataclasses.replace(run, model=model or _DEFAULT_MODEL)
        files = _score(scoring, table, mos_column, limits, outputs)
    else:
        files.check(mos_column, limits)
        files = _with_saved_scores(run, files, earlier)

    results = {
        name: evaluation.evaluate(predicted, per_condition, mapping)
        for name, predicted in files.of_each_model().items()
    }
    names = [*(["model"] if files.models else []), "dimension", "db", *evaluation.FILE_COLUMNS]
    if conditions is not None:
        names += evaluation.CONDITION_COLUMNS
    rows = [{"model": name} | row for name in results for row in evaluation.report(results[name])]
    destination.write(names, rows)
    if picture is not None:
        draw_evaluation(picture, results, mapping)
    if unscored := sum(not any(map(is_prediction, row.scores)) for row in files.rows):
        say(f"error: {files.name}: left out {unscored:,} of its rows, for lack of a prediction.")
        raise typer.Exit(1)


def _with_saved_scores(run: AudioRun, files: Ratings, earlier: Ratings | None) -> Ratings:
    for flag in ("channel", "track", "scheduler", "threads", "provider"):
        if getattr(run, flag) not in (None, []):
            raise UsageError(f"--{flag} applies to scoring, so it needs --model.")
    files = files.counted_once(run.segments)
    (earlier or files).require_predictions()
    return files if earlier is None else files.with_predictions_of(earlier)


def _score(
    run: AudioRun, table: str, mos_column: str, scale: Scale | None, outputs: list[Path]
) -> Ratings:
    """The listed files' ratings, with the model's predictions."""
    if is_dataset(table):
        run = dataclasses.replace(run, inputs=[table])
    else:
        run = dataclasses.replace(run, list_file=table)
    with run.listed() as inputs:
        files = ratings_of(table, list(inputs.columns), inputs, mos_column)
        files.check(mos_column, scale)
        rows = ScoreRows(panel_of(run), run.channel)
        names = [loader.name for loader in rows.loader.loaders]
        predictions = predict(run, rows, inputs, outputs)
        files = files.with_predictions(predictions, names if len(names) > 1 else ())
    return files.counted_once(run.segments)
