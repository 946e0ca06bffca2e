"""`speechzoo compare`: whether one system's speech is better than another's."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.batch.output import files_read, protect_inputs
from speechzoo.cli.console import say
from speechzoo.cli.results import ResultTable
from speechzoo.cli.runs import AudioRun, with_run_options
from speechzoo.errors import InputError, UsageError
from speechzoo.files import expand_home
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.workflows import comparison
from speechzoo.workflows.plots import Picture, draw_comparison
from speechzoo.workflows.systems import CompareOptions, Systems


@with_run_options(model="nisqa", without=("inputs", "list_file", "resume"))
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
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the distributions, as .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Compare systems by NISQA's scores: means, differences, 95 % intervals and p values."""
    options = CompareOptions(by, tuple(score or ()), baseline, pair_by, unpaired)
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
    if unscored:
        outputs = [path for path in (table.path, picture and picture.path) if path]
        scoring = dataclasses.replace(run, inputs=inputs, output=os.devnull, format=None)
        _score(unscored, systems, scoring, outputs)
    elif run.channel is not None or run.segments:
        flag = "--segments" if run.segments else "--channel"
        raise UsageError(f"{flag} applies to scoring, but every INPUT has its scores already.")

    results = comparison.compare(systems.finish(), options)
    table.write(comparison.COLUMNS, [result.row() for result in results])
    if picture is not None:
        draw_comparison(picture, results)
    if systems.failed:
        say(f"error: left out {systems.failed:,} file(s), for lack of a score.")
        raise typer.Exit(1)


def _score(arguments: dict[int, str], systems: Systems, run: AudioRun, outputs: list[Path]) -> None:
    """Score all inputs in one run, so that the model is loaded once."""
    with Inputs() as inputs:
        counts = {}
        for index, argument in arguments.items():
            if not expand_home(argument).exists():
                raise InputError(f"{argument} does not exist. Check the path.")
            before = inputs.count
            inputs.add_arguments([argument], run.list_options)
            counts[index] = inputs.count - before
        systems.check_unscored(list(inputs.columns), " or ".join(arguments.values()))
        rows = ScoreRows(run.loader(QualityModel), run.channel)
        protect_inputs(outputs, files_read(rows, inputs))
        owners = (index for index, count in counts.items() for _ in range(count))
        items: Iterator[Item] = iter(inputs)
        run.process(
            rows, inputs, observe=lambda row: systems.add_scored(next(owners), next(items), row)
        )
