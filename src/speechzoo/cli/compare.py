"""`speechzoo compare`: whether one system's speech is better than another's."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.cli.console import say
from speechzoo.cli.option_groups import with_run_options
from speechzoo.cli.panel import MODEL_HELP, panel_of
from speechzoo.cli.predictions import ScaleOption, predict
from speechzoo.cli.results import FORMAT_HELP, ResultTable
from speechzoo.cli.runs import AudioRun
from speechzoo.errors import InputError, UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import Inputs
from speechzoo.workflows import comparison
from speechzoo.workflows.metering import MeteredRows
from speechzoo.workflows.plots.differences import draw_comparison
from speechzoo.workflows.plots.picture import Picture
from speechzoo.workflows.scales import parse_scale
from speechzoo.workflows.systems import CompareOptions, Systems
from speechzoo.workflows.verdict import verdict

_DEFAULT_MODEL = "nisqa"
_HELP = {
    "model": f"{MODEL_HELP} By default, {_DEFAULT_MODEL}.",
    "format": FORMAT_HELP,
    "segments": "Count a file's stretches as utterances, or average them as its windows.",
}


@with_run_options(help=_HELP, without=("inputs", "list_file", "resume"))
def command(
    run: AudioRun,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            show_default=False,
            help="For each system, a folder, a list, a dataset or the results of `speechzoo "
            "score`. The first is the baseline.",
        ),
    ],
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Take each row's system from this column.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Compare with this one, not the first.")
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Compare only this, such as mos_pred. Repeatable."),
    ] = None,
    pair_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Pair utterances by this, not by their files' names."),
    ] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="Do not pair, even if the names match.")
    ] = False,
    match_level: Annotated[
        bool, typer.Option("--match-level", help="Bring each clip to one loudness first.")
    ] = False,
    scale: ScaleOption = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the distributions, as .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Compare systems by their speech quality: means, differences, 95 % intervals and p values."""
    options = CompareOptions(
        by=by,
        score=tuple(score or ()),
        baseline=baseline,
        pair_by=pair_by,
        unpaired=unpaired,
        segments=run.segments,
        scale=parse_scale(scale),
        match_level=match_level,
    )
    named = [expand_home(argument) for argument in inputs]
    table = ResultTable(run.output, run.format, overwrite=run.overwrite, inputs=named)
    picture = None
    if plot is not None:
        picture = Picture(plot, overwrite=run.overwrite, results=table.path, inputs=named)

    systems = Systems(inputs, options)
    unscored = {
        index: argument
        for index, argument in enumerate(inputs)
        if not systems.read_results(index, run.list_options)
    }
    if match_level and len(unscored) < len(inputs):
        raise UsageError("--match-level needs the audio, but an INPUT has its scores already.")
    if unscored:
        outputs = [path for path in (table.path, picture and picture.path) if path]
        panel = panel_of(dataclasses.replace(run, model=run.model or _DEFAULT_MODEL))
        rows = MeteredRows(panel, run.channel, match_level=match_level)
        _score(unscored, systems, run, rows, outputs)
    elif run.channel is not None or run.track is not None:
        flag = "--track" if run.channel is None else "--channel"
        raise UsageError(f"{flag} applies to scoring, but every INPUT has its scores already.")
    elif run.model:
        systems.check_scored_by(MeteredRows(panel_of(run)).model_name)

    compared = systems.finish()
    results = comparison.compare(compared, options)
    if table.is_for_print:
        table.write(comparison.PRINTED_COLUMNS, [result.printed_row() for result in results])
    else:
        table.write(comparison.COLUMNS, [result.row() for result in results])
    if picture is not None:
        draw_comparison(picture, results)
    if failed := systems.damaged + sum(system.failed for system in compared):
        say(f"error: left out {failed:,} file(s), for lack of a score.")
    for sentence in verdict(results, options):
        say(sentence)
    raise typer.Exit(1 if failed else 0)


def _score(
    arguments: dict[int, str],
    systems: Systems,
    run: AudioRun,
    rows: MeteredRows,
    outputs: list[Path],
) -> None:
    """Score all inputs in one run, so that the model is loaded once."""
    with Inputs() as inputs:
        owners: list[int] = []
        for index, argument in arguments.items():
            if not expand_home(argument).exists():
                raise InputError("{path} does not exist. Check the path.", path=argument)
            inputs.add_arguments([argument], run.list_options)
            owners += [index] * (inputs.count - len(owners))
        systems.expect(list(inputs.columns), rows.score_columns, " or ".join(arguments.values()))
        systems.add_model(rows.model_name)
        predictions = predict(run, rows, inputs, outputs)
        for owner, item, scores in zip(owners, inputs, predictions, strict=True):
            systems.add_scored(owner, item, scores)
