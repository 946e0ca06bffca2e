"""Reading predictions and listeners' ratings, per file and per condition."""

import dataclasses
import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.tables.delimited import find_column, key
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions, open_list
from speechzoo.tasks.nisqa.settings import COLUMNS
from speechzoo.workflows.scales import Scale, check_ratings
from speechzoo.workflows.statistics import Values
from speechzoo.workflows.utterances import (
    DECIMAL,
    WHOLE,
    Utterance,
    are_times_of_listening,
    cell_of,
    check_one_model,
    count_once,
    folded,
    is_prediction,
    label_of,
    line_of,
    name_column,
    number_of,
    panel_columns,
    prediction_name,
)

logger = logging.getLogger(__name__)

DIMENSIONS = ("mos", "noi", "dis", "col", "loud")
_NUMERIC = [f"{name}{suffix}" for name in DIMENSIONS for suffix in ("", "_pred", "_ci")]
_LISTENER = re.compile(r"(listener|rater|judge|subject|worker|participant)_?(id)?")

_Entry = tuple[Message, Row, Callable[[dict[str, float]], Utterance]]
"""Where a row is, its cells, and what it stands for once its scores are read."""


@dataclass(frozen=True)
class Ratings:
    """A table's rows. The `group` of each is its database, its condition and its system."""

    name: str
    columns: Sequence[str]
    present: frozenset[str]
    """Which of NISQA's columns it has, under any spelling."""
    rows: list[Utterance]
    models: Sequence[str] = ()
    """Their names, if several made the predictions, which are then `MODEL_SCORE_pred`."""

    @property
    def has_header(self) -> bool:
        return not _are_unnamed(self.columns)

    @property
    def databases(self) -> list[str] | None:
        names = [row.group[0] for row in self.rows]
        return names if any(names) else None

    @property
    def conditions(self) -> list[str] | None:
        return [row.group[1] for row in self.rows] if "con" in self.present else None

    def numbers(self, column: str) -> Values:
        """A missing one is NaN."""
        return np.array([row.scores.get(column, math.nan) for row in self.rows])

    def check(self, mos_column: str, scale: Scale | None) -> None:
        """Refuse a table without ratings, or with one that is off its database's scale."""
        if "mos" not in self.present:
            raise InputError(
                "{path} has no column {wanted!r}, {others}. Name the ratings with `mos_column`.",
                path=self.name,
                wanted=mos_column,
                others=self._others,
                option="mos_column",
            )
        ratings = defaultdict(list)
        for row in self.rows:
            for dimension in filter(row.scores.__contains__, DIMENSIONS):
                ratings[row.group[0], dimension].append(row.scores[dimension])
        for (_, dimension), values in ratings.items():
            check_ratings(values, scale, self.name, dimension)

    def require_predictions(self) -> None:
        if "mos_pred" not in self.present and not self.models:
            raise InputError(
                "{path} has no column 'mos_pred', {others}. Name a `model` to score its files, or "
                "their earlier `scores`.",
                path=self.name,
                others=self._others,
                option="model",
            )

    def counted_once(self, segments: bool | None) -> Self:
        """A row for each file or segment, with the mean of its listeners and of its windows."""
        listeners = [name for name in self.columns if _LISTENER.fullmatch(key(name))]
        if listeners and self.rows and not any(row.path or row.label for row in self.rows):
            raise InputError(
                "{path} has a row for each {listener}. Say which `column` names the files, so "
                "that each file's ratings can be averaged.",
                path=self.name,
                listener=listeners[0],
                option="column",
            )
        rows = self.rows
        if listeners and not segments and are_times_of_listening(rows):
            rows = [dataclasses.replace(row, times=WHOLE) for row in rows]
        files = count_once(rows, segments, self.name)
        if len(files) < len(self.rows):
            text = "{path}: {rows:,} rows are averaged to {files:,} files."
            logger.info(Message(text, path=self.name, rows=len(self.rows), files=len(files)))
        return dataclasses.replace(self, rows=files)

    def with_predictions(self, results: Iterable[Row], models: Sequence[str]) -> Self:
        """The same ratings, with one row of a model's scores for each, in place of any it had."""
        present = {name for name in self.present if not is_prediction(name)} | {"mos_pred"}
        rows = []
        for row, result in zip(self.rows, results, strict=True):
            ratings = {name: row.scores[name] for name in row.scores if not is_prediction(name)}
            predictions = {n: v for n, v in result.items() if is_prediction(n) and v is not None}
            present |= set(predictions)
            rows.append(dataclasses.replace(row, scores=ratings | predictions))
        return dataclasses.replace(self, present=frozenset(present), rows=rows, models=models)

    def of_each_model(self) -> dict[str, Self]:
        """With one model's predictions under NISQA's names. A lone model is called ""."""
        return {model: self._of_model(model) for model in self.models} or {"": self}

    def _of_model(self, model: str) -> Self:
        names = {f"{model}_{score}_pred": column for score, column in COLUMNS.items()}
        own = ({names[n]: row.scores[n] for n in names if n in row.scores} for row in self.rows)
        return self.with_predictions(own, models=())

    def with_predictions_of(self, earlier: "Ratings") -> Self:
        """Take each file's predictions from the row of another table that has its name."""
        by_name = defaultdict(list)
        has_segments = any(row.times != WHOLE for row in self.rows)
        for scored in count_once(earlier.rows, has_segments or None, earlier.name):
            by_name[scored.name[-1:]].append(scored)
        results: list[Row] = []
        for row in self.rows:
            found = [each for each in by_name[row.name[-1:]] if _is_same_audio(row, each)]
            if len(found) > 1:
                raise InputError(
                    "{path} rates {name!r}, and {count} rows of {scores} have that name. Add its "
                    "folder, or its times, to tell them apart.",
                    path=self.name,
                    name=row.path,
                    count=len(found),
                    scores=earlier.name,
                )
            results.append(found[0].scores if found else {})
        return self.with_predictions(results, earlier.models)

    @property
    def _others(self) -> str:
        return f"only {', '.join(self.columns)}" if self.columns else "nor any but its paths"


def read_ratings(
    path: str, options: ListOptions, mos_column: str = "mos", earlier: Ratings | None = None
) -> Ratings:
    """Read a table with NISQA's column names, in which `mos_column` stands for `mos`.

    Args:
        earlier: Scores of the same files, whose names tell a first row from a header.
    """
    known = frozenset(row.name[-1] for row in earlier.rows if row.name) if earlier else frozenset()
    headings = frozenset({key(mos_column), "mos", "mos_pred"})
    with open_list(path, options, headings, known) as table:
        lines = list(table.rows)
        names = name_column(table, [row for _, row in lines], options.column)
    if list(table.columns[-2:]) == ["model", "error"]:  # Elsewhere, `model` may be a system.
        check_one_model(label_of(row.get("model")) for _, row in lines)
    entries = [
        (line_of(table.name, line), row, partial(Utterance.of_row, row, names))
        for line, row in lines
    ]
    first = lines[0][1] if lines else {}
    of_panel = panel_columns(first)
    ratings = _collect(table.name, table.columns, entries, mos_column, of_panel)
    return dataclasses.replace(ratings, models=first["model"].split(",") if of_panel else ())


def ratings_of(name: str, columns: Sequence[str], items: Iterable[Item], mos: str) -> Ratings:
    """The ratings in the cells of a run's inputs."""
    where = partial(Message, "{path}, {audio}", path=name)
    entries = [
        (where(audio=item.path), item.cells, partial(Utterance.of_item, item)) for item in items
    ]
    return _collect(name, columns, entries, mos)


def _collect(
    name: str,
    columns: Sequence[str],
    entries: Sequence[_Entry],
    mos: str,
    of_panel: Sequence[str] = (),
) -> Ratings:
    if mos == "mos" and _are_unnamed(columns):
        mos = _only_numeric_column(name, columns, [cells for _, cells, _ in entries])
    wanted = {label: label for label in (*_NUMERIC, "db", "con")} | {"mos": mos}
    found = {label: find_column(columns, column, name) for label, column in wanted.items()}
    numeric = {label: column for label in _NUMERIC if (column := found[label])}
    numeric |= {prediction_name(column): column for column in of_panel}
    has_databases = any(label_of(cell_of(cells, "db")) for _, cells, _ in entries)
    first_spellings: dict[str, str] = {}
    rows = []
    for where, cells, utterance_with in entries:
        numbers = {n: number_of(cell_of(cells, c), where, c) for n, c in numeric.items()}
        scores = {label: number for label, number in numbers.items() if number is not None}
        database, condition, system = (label_of(cell_of(cells, n)) for n in ("db", "con", "system"))
        if has_databases and cells and not database:  # As a spreadsheet saves merged cells.
            raise InputError(
                "{where}: {column} is empty, so it is ambiguous which database the row belongs "
                "to. Fill it in on every row.",
                where=where,
                column=found["db"],
                path=name,
            )
        database = first_spellings.setdefault(folded(database), database)
        # pandas writes 7 as "7.0" once a column has a gap.
        condition = re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", folded(condition))
        group = (database, condition, folded(system))
        rows.append(dataclasses.replace(utterance_with(scores), group=group))
    present = frozenset(label for label, column in found.items() if column is not None)
    return Ratings(name, columns, present, rows)


def _is_same_audio(rated: Utterance, scored: Utterance) -> bool:
    """Either path may start further up than the other."""
    depth = min(len(rated.name), len(scored.name))
    is_same_file = depth > 0 and rated.name[-depth:] == scored.name[-depth:]
    is_same_stretch = np.allclose(rated.times, scored.times, rtol=0, atol=0.001)
    return is_same_file and is_same_stretch and rated.channel == scored.channel


def _are_unnamed(columns: Sequence[str]) -> bool:
    return bool(columns) and all(re.fullmatch(r"column_\d+", column) for column in columns)


def _only_numeric_column(name: str, columns: Sequence[str], rows: list[Row]) -> str:
    """In a table without a header, the ratings are the one column of numbers."""
    numeric = [c for c in columns if any(DECIMAL.fullmatch(label_of(row.get(c))) for row in rows)]
    if len(numeric) > 1:
        raise InputError(
            "{path} has no header, so it is ambiguous which column holds the ratings: {columns}. "
            "Choose one with `mos_column`. If a comma is the decimal mark, put quotes round the "
            "numbers.",
            path=name,
            columns=" or ".join(numeric),
            option="mos_column",
        )
    return numeric[0] if numeric else "mos"
