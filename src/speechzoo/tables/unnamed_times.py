"""Columns that may be times whatever they are called: each row's two numbers fit in its file."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from speechzoo.tables.cells import cell_text
from speechzoo.tables.extent import Extents
from speechzoo.tables.items import Item
from speechzoo.tables.times import time_column, words_of

_Stretches = list[tuple[Item, float, float]]

_NUMBER = r"((?>(?:\d{1,9}:){,2}\d{1,9}(?:[.,]\d+)?))(?: ?s| AM)?"
_TWO_NUMBERS = re.compile(rf"(?:\W*start)?[^\w-]*{_NUMBER}[^\w.]+(?:end\W+)?{_NUMBER}\W*", re.ASCII)
_MIDNIGHT = re.compile(r"\b12(?=:[\d:.,]+ AM)")
_OTHER_NUMBERS = re.compile(
    r"(\w*mos|noi|dis|col|loud|sig|bak|ovrl|pred|std|sd|ci|mean|score|rating|vote|scale|confidence"
    r"|snr|e?stoi|pesq|wer|cer|id|index|n|num|count|listener|rater|speaker|spk|gender|age|label"
    r"|class|fold|session|take|system|con|db|channel)\d*s?"
)
_OVERSHOOT_SECONDS = 0.5
_SAME_SECONDS = 0.1


def find_unnamed_times(items: Sequence[Item], extents: Extents) -> tuple[str, ...]:
    """Two neighbouring columns of a start and an end, or one with both, such as `[2, 4.5]`."""
    rows = [item for item in items if not item.error]
    names = list(dict.fromkeys(name for row in rows for name in row.cells))
    for columns in (*itertools.pairwise(names), *zip(names)):
        stretches = _stretches(columns, rows)
        is_likely = not _are_named_otherwise(columns) or _divide_a_file(stretches)
        if is_likely and _are_parts(stretches, extents):
            return columns
    return ()


def _stretches(columns: tuple[str, ...], rows: Sequence[Item]) -> _Stretches:
    """Of the rows that fill these cells; none at all, if any of them cannot be a stretch."""
    stretches = []
    for row in rows:
        cells = [cell_text(row.cells.get(column)) for column in columns]
        if not all(cells):
            continue
        numbers = _TWO_NUMBERS.fullmatch(_MIDNIGHT.sub("0", " ".join(cells)))
        if numbers is None:
            return []
        start, end = map(_seconds, numbers.groups())
        end += start if _is_duration(columns[-1]) else 0
        if end <= start:
            return []
        stretches.append((row, start, end))
    return stretches


def _seconds(number: str) -> float:
    parts = number.replace(",", ".").split(":")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(parts)))


def _is_duration(name: str) -> bool:
    column = time_column(name)
    return column is not None and column.role == "duration"


def _are_named_otherwise(columns: tuple[str, ...]) -> bool:
    """As ratings, labels or counts; or as times, which were then found to be something else's."""
    is_judged = len(columns) == 2 and time_column(columns[0]) is not None
    return is_judged or any(map(_OTHER_NUMBERS.fullmatch, words_of(" ".join(columns))))


def _divide_a_file(stretches: _Stretches) -> bool:
    """Whether some file has several of them, and no two overlap."""
    edges: dict[str, list[float]] = defaultdict(list)
    for row, start, end in sorted(stretches, key=lambda stretch: stretch[1]):
        edges[row.path] += start, end
    return len(edges) < len(stretches) and all(each == sorted(each) for each in edges.values())


def _are_parts(stretches: _Stretches, extents: Extents) -> bool:
    """Whether all lie within their files, and some are less than the whole."""
    has_part = False
    for row, start, end in stretches:
        if extent := extents.of(row, end):
            if end > extent.seconds + _OVERSHOOT_SECONDS:
                return False
            has_part |= end - start < extent.seconds - _SAME_SECONDS
    return has_part
