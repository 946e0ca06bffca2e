"""The columns of a run's results: the path, a list's own columns, the values, model and error."""

from collections.abc import Collection
from typing import Protocol

from speechzoo.batch.rows import Model, Rows
from speechzoo.tables.delimited import key
from speechzoo.tables.formats import Column
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, Row

_WIDEST_ALIGNED = 80


class RowLayout(Protocol):
    """Makes whole rows of the values that were computed."""

    columns: list[Column]

    def row(self, item: Item, values: Row, error: str | None) -> Row: ...


class StandardLayout:
    def __init__(self, rows: Rows[Model], inputs: Inputs) -> None:
        self._path_column = rows.path_column
        self._model_name = rows.model_name
        taken = {rows.path_column, *(column.name for column in rows.columns), "model", "error"}
        self._names = passed_through_names(inputs.columns, taken)
        passed_through = [
            Column(self._names[name], min(width, _WIDEST_ALIGNED))
            for name, width in inputs.columns.items()
        ]
        self.columns = [
            Column(rows.path_column, min(inputs.longest_path, _WIDEST_ALIGNED), path=True),
            *passed_through,
            *rows.columns,
            Column("model", len(rows.model_name)),
            Column("error"),
        ]

    def row(self, item: Item, values: Row, error: str | None) -> Row:
        cells = {self._names[name]: value for name, value in item.cells.items()}
        last = {"model": self._model_name, "error": error}
        return {self._path_column: item.path} | cells | values | last


def passed_through_names(columns: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """The name of each of a list's columns in the results: its `model`, say, is `input_model`."""
    names = {}
    for name in columns:
        renamed = name
        while key(renamed) in taken or (renamed != name and renamed in columns):
            renamed = f"input_{renamed}"
        names[name] = renamed
    return names
