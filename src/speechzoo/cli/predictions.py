"""What `compare` and `evaluate` share: scoring inputs whose rows are not themselves the result."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.batch.output import files_read, protect_inputs
from speechzoo.cli.runs import AudioRun
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Row
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.workflows.utterances import prediction_name

ScaleOption = Annotated[
    str | None,
    typer.Option(metavar="LOW,HIGH", help="The ratings' scale, if they do not show it."),
]


def predict(run: AudioRun, rows: ScoreRows, inputs: Inputs, outputs: Sequence[Path]) -> list[Row]:
    """Each input's scores, or none if it fails. A file that is listed again is scored once.

    Args:
        outputs: What the command is going to write, which must be no input.
    """
    protect_inputs(outputs, files_read(rows, inputs))
    places: dict[object, int] = {}
    results: list[Row] = []
    with Inputs() as distinct:
        for item in inputs:
            if (item.audio, item.error) not in places:
                places[item.audio, item.error] = len(places)
                distinct.add(dataclasses.replace(item, cells={}))
        distinct.has_streams = inputs.has_streams
        unwritten = dataclasses.replace(run, output=os.devnull, format=None)
        unwritten.process(rows, distinct, observe=results.append)
    names = {column.name: column.name for column in rows.columns}
    names |= {column: prediction_name(column) for column in rows.score_columns}
    scores = [{} if row["error"] else {names[c]: row[c] for c in names} for row in results]
    return [scores[places[item.audio, item.error]] for item in inputs]
