"""Columns that behave as times whatever they are called: they divide a recording among its rows."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from speechzoo.tables.cells import cell_text
from speechzoo.tables.extent import Extents
from speechzoo.tables.items import Item

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_TWO_NUMBERS = re.compile(rf"(?:\W*start)?[^\w-]*{_NUMBER}[^\w.]+(?:end\W+)?{_NUMBER}\W*", re.ASCII)
_OVERSHOOT_SECONDS = 0.5


def find_unnamed_times(items: Sequence[Item], extents: Extents) -> tuple[str, ...]:
    """Two neighbouring columns of a start and an end, or one with both, such as `[2, 4.5]`."""
    rows_by_file = defaultdict(list)
    for item in items:
        if not item.error:
            rows_by_file[item.path].append(item)
    files = list(rows_by_file.values())
    repeated = next((rows for rows in files if len(rows) > 1), None)
    if repeated is None:
        return ()
    names = list(repeated[0].cells)
    for columns in (*itertools.pairwise(names), *zip(names)):
        if all(_divide(columns, rows, extents) for rows in files):
            return columns
    return ()


def _divide(columns: tuple[str, ...], rows: Sequence[Item], extents: Extents) -> bool:
    """Whether one file's rows have stretches that lie apart, and within it."""
    stretches = []
    for row in rows:
        numbers = _TWO_NUMBERS.fullmatch(" ".join(cell_text(row.cells.get(c)) for c in columns))
        if numbers is None:
            return False
        start, end = (float(number.replace(",", ".")) for number in numbers.groups())
        if end <= start:
            return False
        stretches.append((start, end))
    edges = [edge for stretch in sorted(stretches) for edge in stretch]
    extent = extents.of(rows[0], edges[-1]) if edges == sorted(edges) else None
    return extent is not None and edges[-1] <= extent.seconds + _OVERSHOOT_SECONDS
