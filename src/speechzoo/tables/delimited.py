"""Tables as people save them: CSV, TSV or JSON Lines, read as a stream of rows."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.records import Line, Record, clean, split_records, unquote
from speechzoo.tables.textio import open_text

Row = dict[str, Any]
_Test = Callable[[str], bool]

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")  # Round a table that was pasted from Markdown.


@dataclass
class Table:
    """An open table. `rows` yields each row's line number and cells, once."""

    name: str
    columns: list[str]
    rows: Iterator[tuple[int, Row]]
    delimiter: str | None
    """None for JSON, whose later rows may add columns."""


def key(name: str) -> str:
    """A column's name without regard to case, spacing or hyphens."""
    return re.sub(r"[\s_-]+", "_", clean(name).casefold())


def find_column(columns: Iterable[str], name: str, table: str) -> str | None:
    """The column called `name`, however it is capitalised or spaced."""
    found = [column for column in columns if key(re.sub(r"\.\d+$", "", column)) == key(name)]
    if len(found) > 1:
        raise InputError(
            f"{table} has {len(found)} columns called {name!r}, which is ambiguous. Rename one."
        )
    return found[0] if found else None


@contextlib.contextmanager
def open_table(
    path: str,
    encoding: str | None,
    is_heading: Callable[[str], bool],
    is_value: Callable[[str], bool] | None = None,
) -> Iterator[Table]:
    """Open a table, finding its delimiter and header below any title.

    Args:
        is_heading: Whether a cell names a column that the caller needs.
        is_value: Whether a cell is data. It finds a header with unfamiliar names, and allows a
            file with no header or with one value to a line.
    """
    name = "standard input" if path == "-" else path
    with open_text(path, encoding) as file:
        lines: Iterator[Line] = (ln for ln in enumerate(file, 1) if not _FENCE.fullmatch(ln[1]))
        sample = list(itertools.islice((ln for ln in lines if clean(ln[1])), 1))
        if not sample:
            raise InputError(f"{name} is empty. List some files in it.")
        sample += itertools.islice(lines, _SAMPLE_LINES)
        lines = itertools.chain(sample, lines)
        first = next((clean(text) for _, text in sample if not _is_remark(text)), "")
        if re.match(r'\{\s*("|$)|\[\s*(\{|"|\]?$)', first):
            yield _json_table(name, lines, whole=first.startswith("["))
            return
        layout = _by_heading(sample, is_heading, is_value)
        if layout is None and is_value is not None:
            layout = _by_value(sample, is_value, name.lower().endswith(".csv"))
            if layout is None:
                title = _title_lines(sample, is_value)
                for number, text in title:
                    _warn(f"{name}, line {number} ({clean(text)!r}) is taken for a heading.")
                rows = _plain_rows(line for line in lines if line not in title)
                yield Table(name, ["path"], rows, "\n")
                return
        yield _delimited_table(name, lines, layout or _by_width(sample), is_value)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    line: int
    """Where the header is or, if there is none, the first row."""
    header: list[str]
    headless: bool = False


def _is_remark(line: str) -> bool:
    return not clean(line) or line.lstrip().startswith(("#", "// "))


def _sample_records(sample: list[Line], delimiter: str) -> list[Record]:
    records: list[Record] = []
    with contextlib.suppress(InputError):  # The sample may end inside quotes.
        records.extend(split_records(iter(sample), delimiter, ""))
    return records


def _fit(header: list[str], following: list[Record]) -> float:
    """The share of the following rows that are as wide as the header."""
    widths = [len(cells) for _, cells in following if not cells[0].startswith("#")]
    return widths.count(len(header)) / len(widths) if widths else 0.0


def _by_heading(sample: list[Line], is_heading: _Test, is_value: _Test | None) -> _Layout | None:
    """The row with the most named cells among those that name a wanted column."""
    best, best_rank = None, (0, 0.0)
    splits = {delimiter: _sample_records(sample, delimiter) for delimiter in _DELIMITERS}
    data = _where_data_starts(splits.values(), is_value) if is_value else math.inf
    for delimiter, records in splits.items():
        for index, (line, cells) in enumerate(records[:30]):
            if line >= data:  # Here "audio" or "wav" is a value, and the rows above are no title.
                break
            if any(is_heading(cell) for cell in cells):
                named = sum(bool(re.search(r"[^\W\d_]", cell)) for cell in cells)
                rank = (named, _fit(cells, records[index + 1 :]))
                if best is None or (best.delimiter != delimiter and rank > best_rank):
                    best, best_rank = _Layout(delimiter, line, cells), rank
                elif best.delimiter == delimiter and best_rank[0] == 1 < named:
                    best, best_rank = _Layout(delimiter, line, cells), rank  # That was a title.
                if named > 1:
                    break
    return best


def _where_data_starts(splits: Iterable[list[Record]], is_value: _Test) -> float:
    """The first line with a value, unless it is a lone title such as `Takes of a.wav`."""
    lines = [
        line
        for records in splits
        for (line, cells), (_, below) in itertools.pairwise([*records, (0, [])])
        if not cells[0].startswith("#")
        and any(map(is_value, cells))
        and (sum(map(bool, cells)) > 1 or any(map(is_value, below)))
    ]
    return min(lines, default=math.inf)


def _by_value(sample: list[Line], is_value: _Test, is_csv: bool) -> _Layout | None:
    """Find the first row of data; the row above it is the header, if it is as wide."""
    for delimiter in "\t;|,":
        records = [r for r in _sample_records(sample, delimiter) if not r[1][0].startswith("#")]
        index = next((i for i, (_, c) in enumerate(records) if any(map(is_value, c))), None)
        if index is None:
            continue
        line, cells = records[index]
        if len(cells) == 1 or _fit(cells, records[index:]) < 0.8:
            continue
        if index and len(records[index - 1][1]) == len(cells):
            return _Layout(delimiter, *records[index - 1])
        # "Smith, J/a.wav" in a plain list is one path.
        if is_csv or delimiter == "\t" or any(map(is_value, cells[:-1])):
            return _Layout(delimiter, line, [""] * len(cells), headless=True)
    if is_csv and not any(is_value(unquote(text)) for _, text in sample):
        widest = _by_width(sample)  # No cell is familiar, so the caller must be told the column.
        return widest if len(widest.header) > 1 else None
    return None


def _title_lines(sample: list[Line], is_value: _Test) -> list[Line]:
    """In a list of one column, the few lines of plain words above the first value."""
    lines = [line for line in sample if not _is_remark(line[1])][:4]
    for index, (_, text) in enumerate(lines):
        if is_value(unquote(text)):
            return lines[:index]
        if re.search(r"[/\\]|\.\w", text):
            break
    return []


def _by_width(sample: list[Line]) -> _Layout:
    """The widest early row, so that an error can list what seem to be the columns."""
    layouts = [
        _Layout(delimiter, *record)
        for delimiter in _DELIMITERS
        for record in _sample_records(sample, delimiter)[:5]
    ]
    return max(layouts, key=lambda x: sum(map(bool, x.header)), default=_Layout(",", 0, []))


def _delimited_table(
    name: str, lines: Iterator[Line], layout: _Layout, is_value: _Test | None
) -> Table:
    header = list(layout.header)
    while header and not header[-1] and not layout.headless:
        header.pop()
    columns: list[str] = []
    for position, cell in enumerate(header, 1):
        names = (f"{cell}.{copy}" if copy else cell for copy in itertools.count())
        columns.append(next(n for n in names if n not in columns) if cell else f"column_{position}")

    def rows() -> Iterator[tuple[int, Row]]:
        body = itertools.dropwhile(lambda line: line[0] < layout.line, lines)
        for number, cells in _without_summary(split_records(body, layout.delimiter, name), name):
            if cells[: len(header)] == header:  # The header, or its repeat in joined files.
                continue
            if cells[0].startswith("# ") or (cells[0].startswith("#") and len(cells) < len(header)):
                continue
            if _swallows_rows(cells, layout.delimiter, len(columns), is_value):
                raise InputError(
                    f"{name}, line {number}: a quotation mark takes in the rows below it, so it is "
                    'ambiguous where this row ends. Remove it, or write such text as """Hi".'
                )
            if any(cells[len(columns) :]):
                raise InputError(
                    f"{name}, line {number}: {len(cells)} cells under {len(columns)} column names, "
                    f"so it is ambiguous which is which. Put quotes round any value that contains "
                    f"{layout.delimiter!r}, such as a number with a decimal comma."
                )
            yield number, dict(itertools.zip_longest(columns, cells[: len(columns)], fillvalue=""))

    return Table(name, columns, rows(), layout.delimiter)


def _swallows_rows(cells: list[str], delimiter: str, width: int, is_value: _Test | None) -> bool:
    """Whether the further lines of a quoted cell are really rows, by their values or width."""
    if not any("\n" in cell for cell in cells):
        return False
    first, *rest = (line.split(delimiter) for line in delimiter.join(cells).split("\n"))
    if is_value is None:
        return width > 1 and all(len(line) == width for line in (first, *rest))
    return any(map(is_value, first)) and any(len(r) > 1 and any(map(is_value, r)) for r in rest)


def _without_summary(records: Iterator[Record], name: str) -> Iterator[Record]:
    """Drop closing rows such as `Total` or `Mean`. Rows like them further up are data."""
    held: list[Record] = []
    for record in records:
        is_summary = _SUMMARY.fullmatch(next(filter(None, record[1])))
        if (
            is_summary
            and len(held) < 3
            and not any(re.search(r"\.\d?[A-Za-z]", c) for c in record[1])
        ):
            held.append(record)
        else:
            yield from (*held, record)
            held.clear()
    for number, _ in held:
        _warn(f"{name}, line {number} seems to sum up the rows above, and is left out.")


def _warn(message: str) -> None:
    warn(message)


def _plain_rows(lines: Iterator[Line]) -> Iterator[tuple[int, Row]]:
    for number, text in lines:
        text = clean(text)
        if text and not re.match(r"#($|#|\s|[^.]*$)", text):  # But "#1.wav" is a file.
            yield number, {"path": unquote(text)}


def _json_table(name: str, lines: Iterator[Line], *, whole: bool) -> Table:
    def parse(number: int, text: str) -> Any:
        try:
            return json.loads(text, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            raise InputError(
                f"{name}, line {line} is not valid JSON ({getattr(error, 'msg', 'too deep')}). "
                "JSON Lines needs one whole object on each line."
            ) from None

    def rows() -> Iterator[tuple[int, Row]]:
        values: Iterable[tuple[int, Any]]
        if whole:
            values = enumerate(parse(1, "".join(text for _, text in lines)), 1)
        else:
            values = ((n, parse(n, clean(text))) for n, text in lines if not _is_remark(text))
        for number, value in values:
            if whole and isinstance(value, str):
                value = {"path": value}
            if not isinstance(value, dict):
                raise InputError(f"{name}, entry {number} is not a JSON object. Make it one.")
            yield number, {clean(column): cell for column, cell in value.items()}

    remaining = rows()
    first = list(itertools.islice(remaining, 1))
    return Table(name, list(first[0][1]) if first else [], itertools.chain(first, remaining), None)
