"""What the rows of a table of scores stand for, so that each utterance counts once."""

import dataclasses
import itertools
import math
import posixpath
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.tables.cells import clean
from speechzoo.tables.delimited import Table, find_column
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import path_column
from speechzoo.tables.paths import has_audio_suffix, is_parquet_row
from speechzoo.tables.times import stated_times

Times = tuple[float, float]
"""A start and an end in seconds."""

WHOLE: Times = (0.0, math.inf)
DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_NAME_COLUMNS = ("utterance", "utterance_id", "utt", "utt_id", "stimulus", "column_1")
_SAME_SECONDS = 0.0025  # Times are written to the millisecond.
_SAME_SCORE = 0.01


@dataclass(frozen=True, slots=True)
class Utterance:
    """A stretch of a recording with its scores: one row, or the mean of several."""

    scores: dict[str, float]
    """Predictions and ratings, by column. One that is missing is left out."""
    path: str = ""
    name: tuple[str, ...] = ()
    """What to pair it by: its folders, and then its file's name without the extension."""
    channel: str = ""
    times: Times = WHOLE
    within: Times = WHOLE
    """The segment that it was cut from, if it is a window of one."""
    label: str = ""
    """Its id, or whatever else the user pairs it by."""
    group: tuple[str, ...] = ()
    """Utterances of different groups, such as databases, are never averaged."""
    scored: float = 1.0
    """The share of its windows that have scores."""
    loudness: float | None = None
    """In LUFS, if its audio was read."""

    @classmethod
    def of_row(cls, row: Row, column: str | None, scores: dict[str, float]) -> Self:
        """From a table of results, whose `column` names the files."""
        path = plain_path(label_of(row.get(column or "")))
        within = WHOLE
        if "start" in row and "end" in row:  # A list's own times then come under other names.
            listed = {name: cell for name, cell in row.items() if name not in ("start", "end")}
            within = _times({name.removeprefix("input_"): cell for name, cell in listed.items()})
        channel, label = (label_of(cell_of(row, name)) for name in ("channel", "id"))
        return cls(scores, path, _name(path, row), channel, _times(row), within, label)

    @classmethod
    def of_item(cls, item: Item, scores: dict[str, float]) -> Self:
        """From an input of a run."""
        path = plain_path(item.path)
        channel = ",".join(map(str, item.channels or ()))
        times = (item.start or 0.0, item.end or math.inf)
        label = label_of(cell_of(item.cells, "id"))
        return cls(scores, path, _name(path, item.cells), channel, times, label=label)


def count_once(rows: Sequence[Utterance], segments: bool | None, table: str) -> list[Utterance]:
    """Average the rows of each stretch, such as its listeners', and then a recording's windows.

    Args:
        segments: Whether a recording's stretches are utterances of their own. None decides by
            what they are like.
        table: What messages call the rows.
    """
    repeats = _grouped(rows, lambda row: _recording(row) and (_recording(row), row.times))
    for same in repeats:
        _check_one_prediction(same, table)
    stretches = [_mean(same) for same in repeats]
    recordings = _grouped(stretches, _recording)
    if segments is None:
        _check_times(recordings, table)
    if segments or (segments is None and not _are_windows(recordings)):
        return stretches
    return [dataclasses.replace(_mean(each), times=each[0].within) for each in recordings]


def are_times_of_listening(rows: Sequence[Utterance]) -> bool:
    """Whether times say when each row was rated: a file's differ, and its prediction does not."""
    repeated = [same for same in _grouped(rows, _recording) if len(same) > 1]
    predictions = [{row.scores.get("mos_pred") for row in same} for same in repeated]
    return bool(repeated) and all(len(each) == 1 and None not in each for each in predictions)


def average_by(rows: Iterable[Utterance], name: Callable[[Utterance], str]) -> list[Utterance]:
    """One utterance for each name, whatever its rows' times."""
    return [dataclasses.replace(_mean(same), times=WHOLE) for same in _grouped(rows, name)]


def is_prediction(column: str) -> bool:
    """Results that are scored again keep their earlier predictions as `input_mos_pred`."""
    return column.endswith("_pred") and not column.startswith("input_")


def prediction_name(column: str) -> str:
    """What one of a model's columns is called here: `dnsmos_mos` is `dnsmos_mos_pred`."""
    return column if is_prediction(column) else f"{column}_pred"


def panel_columns(row: Row) -> list[str]:
    """In results of several models, the columns `MODEL_SCORE`. They come just before `model`."""
    models = label_of(row.get("model")).split(",")
    if len(models) < 2:
        return []
    prefixes = tuple(f"{model}_" for model in models)
    before = list(itertools.takewhile(lambda column: column != "model", row))
    return list(itertools.takewhile(lambda column: column.startswith(prefixes), before[::-1]))[::-1]


def check_one_model(models: Iterable[str]) -> None:
    """Each model has a scale of its own, so their difference would pass for the speech's."""
    names = sorted({",".join(sorted(model.split(","))) for model in models if model})
    if len(names) > 1:
        raise InputError(
            f"The scores come from different models: {', '.join(names)}. Score all files "
            "with one. If the column 'model' names something else, rename it."
        )


def name_column(table: Table, rows: list[Row], wanted: str | None) -> str | None:
    """The column that names the files, which a table that has its scores can do without."""
    try:
        return path_column(table, rows, wanted)
    except InputError:
        if wanted is not None:
            raise
    found = (find_column(table.columns, name, table.name) for name in _NAME_COLUMNS)
    return next(filter(None, found), None)


def cell_of(row: Row, name: str) -> object:
    """Under any spelling of its column's name."""
    return row[name] if name in row else row.get(find_column(row, name, "A row") or "")


def label_of(cell: object) -> str:
    return "" if cell is None else unicodedata.normalize("NFC", clean(str(cell)))


def folded(label: str) -> str:
    """The same for `Lab` and `lab`."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def line_of(table: str, line: int) -> Message:
    return Message("{path}, line {line}", path=table, line=line)


def number_of(cell: object, where: Message, column: str) -> float | None:
    """None for an empty cell. Scores are far below a thousand, so a comma is a decimal mark."""
    text = unicodedata.normalize("NFKC", label_of(cell)).replace("\u2212", "-")
    if text.casefold() in _MISSING:
        return None
    if DECIMAL.fullmatch(text) and abs(value := float(text.replace(",", "."))) < 1e100:
        return value
    raise InputError(
        "{where}: {column} is {text!r}, which is not a score. "
        "Write a number such as 3.5, or leave the cell empty.",
        where=where,
        column=column,
        text=text[:40],
        path=where.path,
    )


def plain_path(path: str) -> str:
    """Spelled alike on every operating system."""
    return path and posixpath.normpath(unicodedata.normalize("NFC", path.replace("\\", "/")))


def _name(path: str, cells: Row) -> tuple[str, ...]:
    if is_parquet_row(path):  # Its number says nothing, but the path that it once had does.
        path = plain_path(label_of(cells.get("audio_path") or cells.get("id"))) or path
    stem = posixpath.splitext(path)[0] if has_audio_suffix(path) else path
    return tuple(filter(None, stem.split("/")))


def _times(row: Row) -> Times:
    start, end = stated_times(row)
    return start or 0.0, end or math.inf


def _recording(row: Utterance) -> Hashable:
    name = row.path or row.label
    return name and (row.group, name, row.channel, row.within)


def _grouped(
    rows: Iterable[Utterance], name: Callable[[Utterance], Hashable]
) -> list[list[Utterance]]:
    """A row without a name stays alone."""
    groups: dict[Hashable, list[Utterance]] = defaultdict(list)
    for index, row in enumerate(rows):
        groups[name(row) or index].append(row)
    return list(groups.values())


def _mean(rows: list[Utterance]) -> Utterance:
    if len(rows) == 1:
        return rows[0]
    names = dict.fromkeys(name for row in rows for name in row.scores)
    means = {n: statistics.fmean(row.scores[n] for row in rows if n in row.scores) for n in names}
    scored = statistics.fmean(row.scored * bool(row.scores) for row in rows)
    return dataclasses.replace(rows[0], scores=means, scored=scored)


def _check_one_prediction(rows: list[Utterance], table: str) -> None:
    """A model gives one file one score, so rows that differ are of two files, or two models."""
    first: dict[str, float] = {}
    for row in rows:
        for column in filter(is_prediction, row.scores):
            score = row.scores[column]
            if abs(first.setdefault(column, score) - score) > _SAME_SCORE:
                raise InputError(
                    "{path} gives {name!r} a {score} of both {one:g} and {other:g}, so it is "
                    "ambiguous whether those rows are one file. Give each file a name of its own, "
                    "or say which `column` has one.",
                    path=table,
                    name=row.path or row.label,
                    score=column,
                    one=first[column],
                    other=score,
                    option="column",
                )


def _check_times(recordings: list[list[Utterance]], table: str) -> None:
    """A window whose times are lost would pass for one more utterance."""
    for stretches in recordings:
        if len(stretches) > 1 and any(each.times == WHOLE for each in stretches):
            raise InputError(
                "{path} has rows of {name!r} with times and without. Correct its times, or count "
                "each row apart with `segments`.",
                path=table,
                name=stretches[0].path or stretches[0].label,
                option="segments",
            )


def _are_windows(recordings: list[list[Utterance]]) -> bool:
    """Windows have one length, but for the last, and no id or rating of their own."""
    lengths, is_gapless = [], False
    for stretches in recordings:
        in_order = sorted(stretches, key=lambda stretch: stretch.times)
        for one, following in itertools.pairwise(in_order):
            if _own_cells(one) != _own_cells(following):
                return False
            start, end = one.times
            lengths.append(end - start)
            is_gapless |= start == one.within[0] or following.times[0] <= end + _SAME_SECONDS
    if not lengths:  # Each recording fits into one window, or has one segment.
        return all(stretch.times[0] == stretch.within[0] for [stretch] in recordings)
    return is_gapless and max(lengths) - min(lengths) <= _SAME_SECONDS


def _own_cells(stretch: Utterance) -> tuple[str, dict[str, float]]:
    ratings = {name: score for name, score in stretch.scores.items() if not is_prediction(name)}
    return stretch.label, ratings
