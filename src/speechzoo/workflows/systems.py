"""The systems of a comparison: their scored utterances, from result files or from a run."""

import dataclasses
import logging
import os
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from speechzoo.errors import InputError, UsageError
from speechzoo.messages import Message
from speechzoo.notices import collect_warnings, warn
from speechzoo.tables.delimited import Damage, find_column, key, look_ahead
from speechzoo.tables.formats import escape_controls
from speechzoo.tables.inputs import is_table
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions, open_list
from speechzoo.workflows.metering import LOUDNESS
from speechzoo.workflows.ratings import DIMENSIONS
from speechzoo.workflows.scales import Scale, check_ratings
from speechzoo.workflows.utterances import (
    Utterance,
    average_by,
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
    plain_path,
    prediction_name,
)

logger = logging.getLogger(__name__)

_RATINGS = {*DIMENSIONS, "rating"}


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    by: str | None = None
    """The column that names each row's system. By default, each input is one."""
    score: tuple[str, ...] = ()
    """The columns to compare. By default, the predictions."""
    baseline: str | None = None
    pair_by: str | None = None
    """The column that names each row's utterance. By default, the files' names do."""
    unpaired: bool = False
    segments: bool | None = None
    """Whether a recording's stretches are utterances, and not windows to average."""
    scale: Scale | None = None
    """Of any ratings that are compared."""
    match_level: bool = False
    """Whether each clip is brought to one loudness before it is scored."""

    def __post_init__(self) -> None:
        if self.unpaired and self.pair_by is not None:
            raise UsageError(
                "`pair_by` pairs the utterances and `unpaired` does not. Choose one.",
                option="unpaired",
            )


@dataclass
class System:
    name: str
    utterances: list[Utterance] = field(default_factory=list)

    @property
    def labels_are_paths(self) -> bool:
        return all(plain_path(each.label) == each.path for each in self.utterances)

    @property
    def loudness(self) -> float | None:
        known = [each.loudness for each in self.utterances if each.loudness is not None]
        return round(statistics.fmean(known), 1) if known else None

    @property
    def failed(self) -> int:
        return sum(not utterance.scores for utterance in self.utterances)


class Systems:
    """Gathers the rows of each input, in any order, and keeps the systems in the inputs' order."""

    def __init__(self, arguments: Sequence[str], options: CompareOptions) -> None:
        self.damaged = 0
        """The rows that could not be read far enough to tell their system."""
        self._arguments = arguments
        self._names = _short_names(arguments)
        self._options = options
        self._parts: list[list[tuple[str, Utterance]]] = [[] for _ in arguments]
        self._models: set[str] = set()
        self._chosen: list[str] = []

    def read_results(self, index: int, options: ListOptions) -> bool:
        """Add an input if it is a table that has its scores already, and say whether it is."""
        path, chosen = self._arguments[index], self._options.score
        if path != "-" and not is_table(path):
            return False
        headings = frozenset(map(key, chosen or ["mos_pred"]))
        with collect_warnings() as messages, open_list(path, options, headings) as table:
            first, entries = look_ahead(table.entries)
            rows = [row for _, row in first if isinstance(row, dict)]
            own = [key(name) for name in table.columns if is_prediction(key(name))]
            of_panel = panel_columns(rows[0]) if rows else []
            wanted = chosen or of_panel or own
            missing = [name for name in wanted if not find_column(table.columns, name, table.name)]
            has_scores = bool(wanted) and not missing
            if has_scores:
                self._check_columns(table.columns, table.name)
                if not first:
                    raise InputError("{path} has no rows.", path=table.name)
                names = {name: _score_name(name, [*of_panel, *own]) for name in wanted}
                paths = name_column(table, rows, options.column)
                for line, row in entries:
                    self._add_row(index, row, names, paths, line_of(table.name, line))
            elif path == "-" or of_panel or (own and not any(map(is_prediction, missing))):
                raise _no_column(table.name, (missing or ["mos_pred"])[0], "score", table.columns)
        for message in messages if has_scores else ():  # Else they come when it is read as a list.
            warn(message)
        return has_scores

    def expect(self, columns: Sequence[str], predictions: Sequence[str], name: str) -> None:
        """Refuse inputs that would lack a wanted column even once they have these predictions."""
        self._check_columns(columns, name)
        for score in self._options.score:
            if find_column([*predictions, *columns], score, name) is None:
                raise _no_column(name, score, "score", [*predictions, *columns])
            self._chosen.append(_score_name(score, predictions))

    def add_model(self, name: str) -> None:
        if name not in self._models and self._options.by != "model":
            self._models.add(name)
            check_one_model(self._models)

    def check_scored_by(self, model: str) -> None:
        """Refuse saved scores that would pass for those of the model that was asked for."""
        for other in filter(None, self._models):
            if set(other.split(",")) != set(model.split(",")):
                raise UsageError(
                    "The inputs have their scores already, from {other} and not {wanted}. Name "
                    "their audio instead, or leave out `model`.",
                    other=other,
                    wanted=model,
                    option="model",
                )

    def add_scored(self, index: int, item: Item, predictions: Row) -> None:
        """Add an item with its predictions, of which one that failed has none."""
        wanted = self._chosen or list(filter(is_prediction, predictions))
        where = Message("{path}", path=item.path)
        scores = _scores(item.cells | predictions, wanted, where) if predictions else {}
        utterance = Utterance.of_item(item, scores)
        utterance = dataclasses.replace(utterance, loudness=predictions.get(LOUDNESS))
        if item.relative is not None:
            utterance = _below(utterance, len(utterance.name) - len(PurePath(item.relative).parts))
        self._add(index, item.cells, utterance, where)

    def finish(self) -> list[System]:
        """The systems, with the baseline first, and with each utterance once."""
        systems: dict[str, System] = {}
        for name, utterance in (entry for part in self._parts for entry in part):
            spelling = name if self._options.by is None else folded(name)
            systems.setdefault(spelling, System(name)).utterances.append(utterance)
        in_order = [self._counted_once(system) for system in systems.values()]
        if (baseline := self._options.baseline) is None:
            return in_order
        names = [system.name for system in in_order]
        if baseline not in names:
            raise UsageError(
                "`baseline` is {baseline!r}, but the systems are {names}.",
                baseline=baseline,
                names=", ".join(names),
                option="baseline",
            )
        return sorted(in_order, key=lambda system: system.name != baseline)

    def _counted_once(self, system: System) -> System:
        """The tests take each value to be independent, which repeats and windows are not."""
        options, rows = self._options, system.utterances
        for column in (name for name in options.score if key(name) in _RATINGS):
            ratings = [row.scores[column] for row in rows if column in row.scores]
            check_ratings(ratings, options.scale, system.name, column)
        if options.pair_by is None:
            utterances = count_once(rows, options.segments, system.name)
        else:
            utterances = average_by(rows, lambda row: row.label)
        if len(utterances) < len(rows):
            text = "{name}: {rows:,} rows are averaged to {count:,} utterances."
            name = escape_controls(system.name)
            logger.info(Message(text, name=name, rows=len(rows), count=len(utterances)))
        return System(system.name, utterances)

    def _check_columns(self, columns: Sequence[str], name: str) -> None:
        for option, wanted in (("by", self._options.by), ("pair_by", self._options.pair_by)):
            if wanted is not None and find_column(columns, wanted, name) is None:
                raise _no_column(name, wanted, option, columns)

    def _add_row(
        self,
        index: int,
        row: Row | Damage,
        names: dict[str, str],
        paths: str | None,
        where: Message,
    ) -> None:
        """`names` has the columns to read, each with its name among the utterance's scores."""
        if isinstance(row, Damage):
            warn(row.message)
            self._add(index, {}, Utterance({}), where)
            return
        scores = {names[column]: n for column, n in _scores(row, list(names), where).items()}
        self._add(index, row, Utterance.of_row(row, paths, scores), where)
        if any(map(is_prediction, scores)):
            self.add_model(label_of(row.get("model")))

    def _add(self, index: int, cells: Row, utterance: Utterance, where: Message) -> None:
        by, pair_by = self._options.by, self._options.pair_by
        if by is not None and not cells:
            self.damaged += 1
            return
        name = self._names[index] if by is None else label_of(cell_of(cells, by))
        if not name:  # As a spreadsheet saves merged cells.
            raise InputError(
                "{where}: {column} is empty, so it is ambiguous which system the row belongs to. "
                "Fill it in on every row.",
                where=where,
                column=by,
                path=where.path,
            )
        if pair_by is not None:
            utterance = dataclasses.replace(utterance, label=label_of(cell_of(cells, pair_by)))
        folders = [folded(folder) for folder in utterance.name[:-1]]
        if folded(name) in folders:
            utterance = _below(utterance, folders.index(folded(name)) + 1)
        self._parts[index].append((name, utterance))


def _below(utterance: Utterance, depth: int) -> Utterance:
    """With the first `depth` folders of its name as one, which is known to be its system's."""
    if depth < 2:
        return utterance
    name = ("/".join(utterance.name[:depth]), *utterance.name[depth:])
    return dataclasses.replace(utterance, name=name)


def _score_name(wanted: str, predictions: Sequence[str]) -> str:
    """A prediction has one name among the scores, however the user spells its column."""
    spelled_alike = (prediction_name(name) for name in predictions if key(name) == key(wanted))
    return next(spelled_alike, wanted)


def _scores(row: Row, names: Sequence[str], where: Message) -> dict[str, float]:
    numbers = {name: number_of(cell_of(row, name), where, name) for name in names}
    return {name: number for name, number in numbers.items() if number is not None}


def _no_column(path: str, wanted: str, option: str, columns: Sequence[str]) -> InputError:
    return InputError(
        "{path} has no column {wanted!r} for `" + option + "`, {others}.",
        path=path,
        wanted=wanted,
        others=f"only {', '.join(columns)}" if columns else "nor any other",
        option=option,
    )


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
