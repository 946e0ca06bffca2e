"""The systems of a comparison: their scored utterances, from result files or from a run."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from speechzoo.errors import InputError, UsageError
from speechzoo.notices import collect_warnings, warn
from speechzoo.tables.delimited import Damage, Table, find_column, key, look_ahead
from speechzoo.tables.inputs import is_table
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions, open_list, path_column
from speechzoo.tables.paths import is_parquet_row
from speechzoo.tables.times import time_columns
from speechzoo.tasks.nisqa.settings import COLUMNS
from speechzoo.workflows.ratings import label_of, number_of

PREDICTIONS = tuple(COLUMNS.values())

Times = tuple[float | None, float | None]


@dataclass(frozen=True)
class CompareOptions:
    by: str | None = None
    """The column that names each row's system. By default, each input is one."""
    score: tuple[str, ...] = ()
    """The columns to compare. By default, NISQA's predictions."""
    baseline: str | None = None
    pair_by: str | None = None
    """The column that names each row's utterance. By default, the files' names do."""
    unpaired: bool = False

    def __post_init__(self) -> None:
        if self.unpaired and self.pair_by is not None:
            raise UsageError("`pair_by` pairs the utterances and `unpaired` does not. Choose one.")


@dataclass(frozen=True, slots=True)
class Utterance:
    path: str
    name: str
    """What to pair it by: its path or, in a parquet file, the path that it once had."""
    times: Times
    label: str
    """Its cell in the `pair_by` column, or else its id."""
    scores: dict[str, float]
    """Empty if it could not be scored."""


@dataclass
class System:
    name: str
    utterances: list[Utterance] = field(default_factory=list)
    models: set[str] = field(default_factory=set)

    @property
    def failed(self) -> int:
        return sum(not utterance.scores for utterance in self.utterances)


class Systems:
    """Gathers the rows of each input, in any order, and keeps the systems in the inputs' order."""

    def __init__(self, arguments: Sequence[str], options: CompareOptions) -> None:
        self.failed = 0
        self._arguments = arguments
        self._names = _short_names(arguments)
        self._options = options
        self._parts: list[dict[str, System]] = [{} for _ in arguments]
        self._without_system = 0

    def read_results(self, index: int, options: ListOptions) -> bool:
        """Add an input if it is a table that has its scores already, and say whether it is."""
        path = self._arguments[index]
        if path != "-" and not is_table(path):
            return False
        wanted = self._options.score or PREDICTIONS
        headings = frozenset(map(key, wanted))
        with collect_warnings() as messages, open_list(path, options, headings) as table:
            found = {name: find_column(table.columns, name, table.name) for name in wanted}
            columns = {name: column for name, column in found.items() if column is not None}
            has_scores = len(columns) == len(wanted) if self._options.score else bool(columns)
            if has_scores:
                self._add_table(index, table, columns, options.column)
            elif path == "-" or not set(wanted) <= {*PREDICTIONS, *columns}:
                missing = next(name for name in wanted if name not in columns)
                raise InputError(
                    f"{table.name} has no column {missing!r}. Name one of its columns with "
                    f"`score`: {', '.join(table.columns)}."
                )
        for message in messages if has_scores else ():  # Else they come when it is read as a list.
            warn(message)
        return has_scores

    def add_scored(self, index: int, item: Item, row: Row) -> None:
        """Add an item with its row of results. Its own cells may hold further scores."""
        values = item.cells | row
        wanted = self._options.score or [name for name in PREDICTIONS if name in row]
        scores = {} if row["error"] else self._scores(values, wanted, item.path)
        utterance = self._utterance(item.cells, item.path, (item.start, item.end), scores)
        self._add(index, item.cells, utterance, row["model"])

    def finish(self) -> list[System]:
        """The systems, with the baseline first."""
        systems: dict[str, System] = {}
        for part in self._parts:
            for name, system in part.items():
                whole = systems.setdefault(name, System(name))
                whole.utterances += system.utterances
                whole.models |= system.models
        if self._without_system:
            warn(f"Left out {self._without_system:,} row(s) with no {self._options.by!r}.")
        if self._options.by is not None:
            _warn_about_misspellings(systems)
        baseline = self._options.baseline
        if baseline is not None and baseline not in systems:
            raise UsageError(
                f"`baseline` is {baseline!r}, but the systems are {', '.join(systems)}."
            )
        if len(models := {model for system in systems.values() for model in system.models}) > 1:
            warn(f"The scores come from different models: {', '.join(sorted(models))}.")
        return sorted(systems.values(), key=lambda system: system.name != baseline)

    def check_unscored(self, columns: Sequence[str], name: str) -> None:
        """Refuse inputs that would lack a wanted column even once they are scored."""
        self._check_columns(columns, name)
        for score in self._options.score:
            if score not in PREDICTIONS and find_column(columns, score, name) is None:
                choices = ", ".join([*PREDICTIONS, *columns])
                raise InputError(f"{name} has no column {score!r} for `score`. Choose {choices}.")

    def _check_columns(self, columns: Sequence[str], name: str) -> None:
        for option, wanted in (("by", self._options.by), ("pair_by", self._options.pair_by)):
            if wanted is not None and find_column(columns, wanted, name) is None:
                others = f"only {', '.join(columns)}" if columns else "nor any other"
                raise InputError(f"{name} has no column {wanted!r} for `{option}`, {others}.")

    def _add_table(
        self, index: int, table: Table, columns: dict[str, str], wanted: str | None
    ) -> None:
        self._check_columns(table.columns, table.name)
        first, entries = look_ahead(table.entries)
        if not first:
            raise InputError(f"{table.name} has no rows.")
        try:
            paths = path_column(table, [row for _, row in first if isinstance(row, dict)], wanted)
        except InputError:
            if wanted is not None:
                raise
            paths = ""  # Scores alone can still be compared, without pairing.
        for line, row in entries:
            if isinstance(row, Damage):
                warn(row.message)
                self._add(index, {}, Utterance("", "", (None, None), "", {}), "")
                continue
            values = {name: row.get(column) for name, column in columns.items()}
            scores = self._scores(values, list(columns), f"{table.name}, line {line}")
            utterance = self._utterance(row, label_of(row.get(paths)), _times(row), scores)
            self._add(index, row, utterance, label_of(row.get("model")))

    def _scores(self, row: Row, names: Sequence[str], where: str) -> dict[str, float]:
        numbers = {name: number_of(self._cell(row, name), where, name, 1e100) for name in names}
        return {name: number for name, number in numbers.items() if not math.isnan(number)}

    def _utterance(
        self, cells: Row, path: str, times: Times, scores: dict[str, float]
    ) -> Utterance:
        name = path
        if is_parquet_row(path):
            name = label_of(cells.get("audio_path") or cells.get("id")) or path
        label = label_of(self._cell(cells, self._options.pair_by or "id"))
        return Utterance(path, name, times, label, scores)

    def _add(self, index: int, cells: Row, utterance: Utterance, model: str) -> None:
        self.failed += not utterance.scores
        by = self._options.by
        name = self._names[index] if by is None else label_of(self._cell(cells, by))
        if not name:
            self._without_system += 1
            return
        system = self._parts[index].setdefault(name, System(name))
        system.utterances.append(utterance)
        if model and by != "model" and not utterance.scores.keys().isdisjoint(PREDICTIONS):
            system.models.add(model)

    def _cell(self, row: Row, name: str) -> object:
        return row[name] if name in row else row.get(find_column(row, name, "A row") or "")


def _warn_about_misspellings(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if seen.setdefault(plain, name) != name:
            warn(f"{seen[plain]!r} and {name!r} count as two systems. Is one misspelled?")


def _times(row: Row) -> Times:
    columns = time_columns(tuple(row))
    try:
        return columns.read(row) if columns.start else (None, None)
    except InputError:  # They are not times after all.
        return None, None


def _short_names(arguments: Sequence[str]) -> list[str]:
    """Each input's name without folder or extension, unless that leaves two the same."""
    paths = [Path(os.path.abspath(argument)) for argument in arguments]  # noqa: PTH100 (keeps links)
    stems = [p.name if p.is_dir() else Path(p.name.removesuffix(".gz")).stem for p in paths]
    if len(set(stems)) == len(stems):
        return stems
    seen: Counter[str] = Counter()
    names = []
    for argument in arguments:
        seen[argument] += 1
        names.append(argument if seen[argument] == 1 else f"{argument} ({seen[argument]})")
    return names
