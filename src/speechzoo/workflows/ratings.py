"""Reading predictions and listeners' ratings, per file and per condition."""

import dataclasses
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from speechzoo.errors import InputError
from speechzoo.tables.cells import clean
from speechzoo.tables.delimited import find_column, key
from speechzoo.tables.items import Row
from speechzoo.tables.lists import ListOptions, open_list
from speechzoo.workflows.statistics import Values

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
    columns: Sequence[str]

    @property
    def has_header(self) -> bool:
        return not _are_unnamed(self.columns)

    def require(self, label: str, advice: str, *, called: str | None = None) -> None:
        if label not in self.numbers:
            others = f"only {', '.join(self.columns)}" if self.columns else "nor any but its paths"
            raise InputError(f"{self.name} has no column {called or label!r}, {others}. {advice}")

    def with_predictions(self, rows: Sequence[Row]) -> "Ratings":
        """The same ratings, with one row of a model's scores for each, in place of any it had."""
        numbers = {n: values for n, values in self.numbers.items() if not n.endswith("_pred")}
        for name in (f"{dimension}_pred" for dimension in DIMENSIONS):
            if name == "mos_pred" or any(name in row for row in rows):
                numbers[name] = np.array([row.get(name) for row in rows], dtype=np.float64)
        return dataclasses.replace(self, numbers=numbers)


def read_ratings(path: str, encoding: str | None, mos_column: str = "mos") -> Ratings:
    """Read a table with NISQA's column names, in which `mos_column` stands for `mos`."""
    headings = frozenset({key(mos_column), "mos", "mos_pred"})
    with open_list(path, ListOptions(encoding=encoding), headings) as table:
        rows = ((f"{table.name}, line {line}", row) for line, row in table.rows)
        return collect_ratings(table.name, table.columns, rows, mos_column)


def collect_ratings(
    name: str, columns: Sequence[str], rows: Iterable[tuple[str, Row]], mos_column: str
) -> Ratings:
    """Ratings from any rows. Each comes with where it is, for messages."""
    if mos_column == "mos" and _are_unnamed(columns):
        rows = list(rows)
        mos_column = _only_numeric_column(name, columns, [row for _, row in rows])
    wanted = {label: label for label in (*_NUMERIC, "db", "con")} | {"mos": mos_column}
    found = {label: find_column(columns, column, name) for label, column in wanted.items()}
    present = {label: column for label, column in found.items() if column is not None}
    labels: dict[str, list[str]] = {label: [] for label in present if label in ("db", "con")}
    numbers: dict[str, list[float]] = {label: [] for label in present if label not in labels}
    first_without_database = None
    for where, row in rows:
        for label, column in present.items():
            cell = row[column] if column in row else row.get(find_column(row, column, name) or "")
            if label in labels:
                labels[label].append(label_of(cell))
            else:
                numbers[label].append(number_of(cell, where, column))
        if "db" in labels and not labels["db"][-1]:
            first_without_database = first_without_database or where
    databases = labels["db"] if any(labels.get("db", ())) else None
    if databases is not None and first_without_database:  # As a spreadsheet saves merged cells.
        raise InputError(
            f"{first_without_database}: {present['db']} is empty, so it is ambiguous which "
            "database the row belongs to. Fill it in on every row."
        )
    conditions = labels.get("con")
    if conditions is not None:  # pandas writes 7 as "7.0" once a column has a gap.
        conditions = [re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", label) for label in conditions]
    arrays = {label: np.array(cells, dtype=np.float64) for label, cells in numbers.items()}
    return Ratings(name, arrays, databases, conditions, columns)


def label_of(cell: object) -> str:
    return "" if cell is None else unicodedata.normalize("NFC", clean(str(cell)))


def number_of(cell: object, where: str, column: str, limit: float = 1000) -> float:
    """NaN for an empty cell. Scores are far below a thousand, so a comma is a decimal mark."""
    text = label_of(cell).replace("\u2212", "-")
    if text.casefold() in _MISSING:
        return math.nan
    if _DECIMAL.fullmatch(text) and abs(value := float(text.replace(",", "."))) < limit:
        return value
    raise InputError(
        f"{where}: {column} is {text[:40]!r}, which is not a score. "
        "Write a number such as 3.5, or leave the cell empty."
    )


def _are_unnamed(columns: Sequence[str]) -> bool:
    return bool(columns) and all(re.fullmatch(r"column_\d+", column) for column in columns)


def _only_numeric_column(name: str, columns: Sequence[str], rows: list[Row]) -> str:
    """In a table without a header, the ratings are the one column of numbers."""
    numeric = [c for c in columns if any(_DECIMAL.fullmatch(label_of(row.get(c))) for row in rows)]
    if len(numeric) > 1:
        raise InputError(
            f"{name} has no header, so it is ambiguous which column holds the ratings: "
            f"{' or '.join(numeric)}. Choose one with `mos_column`. If a comma is the decimal "
            "mark, put quotes round the numbers."
        )
    return numeric[0] if numeric else "mos"
