"""Reading predictions and listeners' ratings, per file and per condition."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from speechzoo.errors import InputError
from speechzoo.tables.cells import clean
from speechzoo.tables.delimited import Table, find_column, key, open_table
from speechzoo.workflows.mappings import Values

DIMENSIONS = ("mos", "noi", "dis", "col", "loud")
_NUMERIC = [f"{name}{suffix}" for name in DIMENSIONS for suffix in ("", "_pred", "_ci")]
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Ratings:
    """The columns of a table that matter to an evaluation. A missing number is NaN."""

    name: str
    numbers: dict[str, Values]
    databases: list[str] | None
    conditions: list[str] | None
    columns: list[str]

    def require(self, label: str, advice: str, *, called: str | None = None) -> None:
        if label not in self.numbers:
            columns = ", ".join(self.columns)
            raise InputError(
                f"{self.name} has no column {called or label!r}, only {columns}. {advice}"
            )


def read_ratings(path: str, encoding: str | None, mos_column: str = "mos") -> Ratings:
    """Read a table with NISQA's column names, in which `mos_column` stands for `mos`."""
    headings = {key(mos_column), "mos", "mos_pred"}
    with open_table(path, encoding, lambda cell: key(cell) in headings) as table:
        return _collect(table, mos_column)


def _collect(table: Table, mos_column: str) -> Ratings:
    name, columns = table.name, table.columns
    wanted = {label: label for label in (*_NUMERIC, "db", "con")} | {"mos": mos_column}
    found = {label: find_column(columns, column, name) for label, column in wanted.items()}
    present = {label: column for label, column in found.items() if column is not None}
    values: dict[str, list[Any]] = {label: [] for label in present}
    lines = []
    for line, row in table.rows:
        lines.append(line)
        for label, column in present.items():
            cell = row[column] if column in row else row.get(find_column(row, column, name) or "")
            is_label = label in ("db", "con")
            values[label].append(_label(cell) if is_label else _number(cell, name, line, column))
    databases, conditions = values.pop("db", None), values.pop("con", None)
    if databases is not None and not any(databases):
        databases = None
    if databases is not None and "" in databases:  # As a spreadsheet saves merged cells.
        raise InputError(
            f"{name}, line {lines[databases.index('')]}: {present['db']} is empty, so it is "
            "ambiguous which database the row belongs to. Fill it in on every row."
        )
    if conditions is not None:  # pandas writes 7 as "7.0" once a column has a gap.
        conditions = [re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", label) for label in conditions]
    numbers = {label: np.array(cells, dtype=np.float64) for label, cells in values.items()}
    return Ratings(name, numbers, databases, conditions, columns)


def _label(cell: Any) -> str:
    return "" if cell is None else unicodedata.normalize("NFC", clean(str(cell)))


def _number(cell: Any, table: str, line: int, column: str) -> float:
    """Ratings are far below a thousand, so a comma can only be a decimal mark."""
    text = _label(cell).replace("\u2212", "-")
    if text.casefold() in _MISSING:
        return math.nan
    if _DECIMAL.fullmatch(text) and abs(value := float(text.replace(",", "."))) <= 1000:
        return value
    raise InputError(
        f"{table}, line {line}: {column} is {text!r}, which is not a rating. "
        "Write a number such as 3.5, or leave the cell empty."
    )
