"""Finding a delimited table's delimiter and header in its first lines."""

import itertools
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from speechzoo.tables.cells import Cells, Line, Splitter, clean, unquote

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30
_FOLDER = re.compile(r"(~|\.\.?|[A-Z]:)?[/\\]\w|[\w.-]+/[\w./-]*$")
_FILE_NAME = re.compile(r".*\.(?!path$|file$|name$)[A-Za-z0-9]{2,4}|.*[/\\].*[/\\].*")


def _never(_: str) -> bool:
    return False


@dataclass(frozen=True)
class Expected:
    """What the reader of a table knows about it. Each test is given one cell."""

    is_heading: Callable[[str], bool]
    """Whether it names a column that is needed."""
    is_value: Callable[[str], bool] = _never
    """Whether it is surely data: the name of an audio file."""
    exists: Callable[[str], bool] = _never
    """Whether there is a file of this name."""
    is_stem: Callable[[str], bool] = _never
    """Whether it names an audio file without its extension."""
    is_prose: bool = False
    """Whether cells are free text, so that a row may start with `#` or `Total` and be data."""

    def may_be_value(self, cell: str) -> bool:
        return _FILE_NAME.fullmatch(cell) is not None or self.exists(cell)


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    """Where it is or, in a table without one, where the first row is."""
    names: list[str]
    is_missing: bool = False


def is_remark(text: str) -> bool:
    return not clean(text) or text.lstrip().startswith(("#", "// "))


def find_header(sample: list[Line], expected: Expected, *, is_csv: bool) -> Header | None:
    """None means a plain list, with one value to a line."""
    tables = {d: list(Splitter(sample, d, expected.is_value)) for d in _DELIMITERS}
    for delimiter, rows in tables.items():
        if _is_regular(rows, expected):
            return Header(delimiter, rows[0].line, rows[0].values)
    first_data = min(_first_data_line(rows, expected) for rows in tables.values())
    if header := _by_heading(tables, expected, first_data):
        return header
    has_whole_values = any(expected.is_value(unquote(line.text)) for line in sample)
    for delimiter in "\t;|,":
        header = _by_value(tables[delimiter], delimiter, expected, is_csv)
        if header and header.line <= first_data:  # Otherwise rows would be taken for titles.
            return header
    words = list(Splitter(sample, " ", expected.is_value))
    if not has_whole_values and (header := _by_value(words, " ", expected, is_csv)):
        return header
    widest = _widest(tables)  # No cell is familiar, so an error will list these as the columns.
    is_plain = has_whole_values or not is_csv or len(widest.names) <= 1
    return None if is_plain else widest


def find_root(sample: list[Line], expected: Expected) -> tuple[Cells, Header] | None:
    """fairseq writes a folder on the first line, and then each file and its length."""
    for delimiter in "\t;,":
        rows = Splitter(sample, delimiter, expected.is_value)
        for above, row in itertools.pairwise(rows):
            if any(map(expected.is_value, above.values)):
                break
            folder, *others = above.values
            is_first_row = len(row.values) == 2 and expected.is_value(row.values[0])
            if not is_first_row or any(others):
                continue
            if _FOLDER.match(folder) or os.path.isdir(folder):  # noqa: PTH112 (never raises)
                return above, Header(delimiter, row.line, ["", ""], is_missing=True)
    return None


def _is_regular(rows: list[Cells], expected: Expected) -> bool:
    """Whether this is a table by the book: a header first, and every row as wide."""
    if not rows:
        return False
    names = rows[0].values
    is_header = len(names) > 1 and all(names) and any(map(expected.is_heading, names))
    is_other = is_remark(names[0]) or any(map(expected.is_value, names))
    return is_header and not is_other and all(len(row.values) == len(names) for row in rows)


def _share_as_wide(names: list[str], rows: list[Cells]) -> float:
    widths = [len(row.values) for row in rows if not row.values[0].startswith("#")]
    return widths.count(len(names)) / len(widths) if widths else 0.0


def _by_heading(
    tables: dict[str, list[Cells]], expected: Expected, first_data: float
) -> Header | None:
    """Above the data, the row with the most names among those that name a needed column."""
    candidates = []
    for delimiter, rows in tables.items():
        for index, row in enumerate(rows[:_MOST_TITLE_LINES]):
            if row.line >= first_data:  # From here on, "audio" or "wav" is a value.
                break
            names = [re.sub(r"^#\s*(?=\w)", "", row.values[0]), *row.values[1:]]  # As NumPy writes.
            fit = _share_as_wide(names, rows[index + 1 :])
            is_commented = names != row.values
            if not any(map(expected.is_heading, names)) or (is_commented and fit < 1):
                continue
            count = sum(re.search(r"[^\W\d_]", name) is not None for name in names)
            candidates.append(((count, fit, not is_commented), Header(delimiter, row.line, names)))
            if count > 1 and not is_commented:  # A single name may be a title.
                break
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _first_data_line(rows: list[Cells], expected: Expected) -> float:
    """The first line with a value, unless it is a lone title such as `Takes of a.wav`."""
    for row, below in itertools.pairwise([*rows, Cells(0, [])]):
        if row.values[0].startswith("#") or not any(map(expected.is_value, row.values)):
            continue
        if sum(map(bool, row.values)) > 1 or any(map(expected.is_value, below.values)):
            return row.line
    return math.inf


def _by_value(rows: list[Cells], delimiter: str, expected: Expected, is_csv: bool) -> Header | None:
    """Find a row of data, and go up from it to the top of the rows that are as wide."""
    rows = [
        row for row in rows if not row.values[0].startswith("#") or expected.exists(row.values[0])
    ]
    index = next((i for i, row in enumerate(rows) if any(map(expected.is_value, row.values))), None)
    if index is None:
        return None
    values = rows[index].values
    if len(values) == 1 or _share_as_wide(values, rows[index:]) < 0.8:
        return None
    column = [expected.is_value(value) for value in values].index(True)
    if delimiter == " " and column > 0:  # It would cut up `my take.wav`.
        return None
    while index > 0 and len(rows[index - 1].values) == len(values):
        above = rows[index - 1]
        is_padded_title = not any(above.values[1:]) and any(values[1:])
        if is_padded_title and not expected.may_be_value(above.values[column]):
            break
        is_under_another = index > 1 and len(rows[index - 2].values) == len(values)
        is_like_data = any(map(is_number, above.values)) and (
            is_under_another or _is_name_and_numbers(above.values, column)
        )
        if not (is_like_data or expected.may_be_value(above.values[column])):
            return Header(delimiter, above.line, above.values)
        index -= 1
    is_one_path = column == len(values) - 1 and not is_csv and delimiter != "\t"
    if is_one_path:  # As "Smith, J/a.wav" is, in a plain list.
        return None
    return Header(delimiter, rows[index].line, [""] * len(values), is_missing=True)


def _is_name_and_numbers(values: list[str], column: int) -> bool:
    """As in `lost,3.5`, but not in the header `clip,1,2,3`."""
    others = values[:column] + values[column + 1 :]
    counts_up = any(others == [str(first + n) for n in range(len(others))] for first in (0, 1))
    is_numbered_header = counts_up and (len(others) > 1 or values[column] == "0")
    return all(map(is_number, others)) and not is_numbered_header


def is_number(cell: object) -> bool:
    return re.fullmatch(r"[+-]?[\d.,]*\d", str(cell)) is not None


def _widest(tables: dict[str, list[Cells]]) -> Header:
    headers = [Header(d, row.line, row.values) for d, rows in tables.items() for row in rows[:5]]
    return max(headers, key=lambda h: sum(map(bool, h.names)), default=Header(",", 0, []))
