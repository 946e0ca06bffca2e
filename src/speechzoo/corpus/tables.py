"""Tables as people save them: CSV, TSV or JSON Lines, read as a stream of rows."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from speechzoo.errors import InputError
from speechzoo.textio import open_text

Row = dict[str, Any]
Line = tuple[int, str]
Record = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_INVISIBLE = "".join(["\u00a0\u200b\u202a\u202c\u3000\ufeff\x1a", " \t\n\r\f\v"])


@dataclass
class Table:
    """An open table. `rows` yields each row's line number and cells, once."""

    name: str
    columns: list[str]
    rows: Iterator[tuple[int, Row]]
    delimiter: str | None
    """None for JSON, whose later rows may add columns."""


def clean(text: str) -> str:
    """Strip white space, including the kinds that cannot be seen."""
    return text.strip(_INVISIBLE)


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
        lines: Iterator[Line] = enumerate(file, 1)
        sample = list(itertools.islice((ln for ln in lines if clean(ln[1])), 1))
        if not sample:
            raise InputError(f"{name} is empty. List some files in it.")
        sample += itertools.islice(lines, _SAMPLE_LINES)
        lines = itertools.chain(sample, lines)
        first = next((clean(text) for _, text in sample if not _is_remark(text)), "")
        if re.match(r'\{\s*("|$)|\[\s*(\{|"|$)', first):
            yield _json_table(name, lines, whole=first.startswith("["))
            return
        layout = _by_heading(sample, is_heading)
        if layout is None and is_value is not None:
            layout = _by_value(sample, is_value, name.lower().endswith(".csv"))
            if layout is None:
                yield Table(name, ["path"], _plain_rows(lines), "\n")
                return
        yield _delimited_table(name, lines, layout or _by_width(sample))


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
        records.extend(_records(iter(sample), delimiter, ""))
    return records


def _fit(header: list[str], following: list[Record]) -> float:
    """The share of the following rows that are as wide as the header."""
    widths = [len(cells) for _, cells in following if not cells[0].startswith("#")]
    return widths.count(len(header)) / len(widths) if widths else 0.0


def _by_heading(sample: list[Line], is_heading: Callable[[str], bool]) -> _Layout | None:
    """The row with the most named cells among those that name a wanted column."""
    best, best_rank = None, (0, 0.0)
    for delimiter in _DELIMITERS:
        records = _sample_records(sample, delimiter)
        for index, (line, cells) in enumerate(records[:30]):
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


def _by_value(sample: list[Line], is_value: Callable[[str], bool], is_csv: bool) -> _Layout | None:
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
    records = _sample_records(sample, ",")
    if len(records) > 1 and not any(map(is_value, records[0][1])):
        if len(records[0][1]) == 1 and all(len(c) == 1 and is_value(c[0]) for _, c in records[1:]):
            if not re.search(r"[./\\]", records[0][1][0]) and is_csv:
                return _Layout(",", *records[0])
        elif is_csv and not any(is_value(clean(text)) for _, text in sample):
            return _by_width(sample)
    return None


def _by_width(sample: list[Line]) -> _Layout:
    """The widest early row, so that an error can list what seem to be the columns."""
    layouts = [
        _Layout(delimiter, *record)
        for delimiter in _DELIMITERS
        for record in _sample_records(sample, delimiter)[:5]
    ]
    return max(layouts, key=lambda x: sum(map(bool, x.header)), default=_Layout(",", 0, []))


def _records(lines: Iterator[Line], delimiter: str, name: str) -> Iterator[Record]:
    """Split lines into cleaned cells, skipping empty rows."""
    width = 0
    while line := next(lines, None):
        number, text = line
        cells = text.split(delimiter)
        if '"' in text:
            literal = False
            if delimiter in "\t|" and len(cells) == width:
                # Such files often quote nothing, so a cell may open a quotation and not close it.
                following = next(lines, None)
                literal = following is None or following[1].count(delimiter) + 1 == width
                literal = literal or not text.count('"') % 2
                lines = _push_back(following, lines)
            cells = list(map(_unquote, cells)) if literal else _quoted(line, lines, delimiter, name)
        cells = [clean(cell) for cell in cells]
        if any(cells):
            width = len(cells)
            yield number, cells


class _Pushed(Iterator[Line]):
    def __init__(self, rest: Iterator[Line]) -> None:
        self.rest = rest
        self.first: Line | None = None

    def __next__(self) -> Line:
        line, self.first = self.first, None
        return line or next(self.rest)


def _push_back(line: Line | None, lines: Iterator[Line]) -> Iterator[Line]:
    pushed = lines if isinstance(lines, _Pushed) else _Pushed(lines)
    pushed.first = line
    return pushed


def _unquote(cell: str) -> str:
    match = re.fullmatch(r'"((?:[^"]|"")*)"', clean(cell))
    return match[1].replace('""', '"') if match else cell


def _quoted(first: Line, lines: Iterator[Line], delimiter: str, name: str) -> list[str]:
    """Read one record that has quotes, and so may go on over further lines."""
    unclosed = InputError(
        f"{name}, line {first[0]}: a quotation mark is never closed. Close it or remove it."
    )

    def feed() -> Iterator[str]:
        yield first[1]
        for _, text in lines:
            yield text
        raise unclosed

    try:
        return next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # The cell outgrew the csv module's limit.
        raise unclosed from None


def _delimited_table(name: str, lines: Iterator[Line], layout: _Layout) -> Table:
    header = list(layout.header)
    while header and not header[-1] and not layout.headless:
        header.pop()
    columns: list[str] = []
    for position, cell in enumerate(header, 1):
        names = (f"{cell}.{copy}" if copy else cell for copy in itertools.count())
        columns.append(next(n for n in names if n not in columns) if cell else f"column_{position}")

    def rows() -> Iterator[tuple[int, Row]]:
        body = itertools.dropwhile(lambda line: line[0] < layout.line, lines)
        for number, cells in _records(body, layout.delimiter, name):
            if cells[: len(header)] == header:  # The header, or its repeat in joined files.
                continue
            if cells[0].startswith("# ") or (cells[0].startswith("#") and len(cells) < len(header)):
                continue
            if any(cells[len(columns) :]):
                raise InputError(
                    f"{name}, line {number}: {len(cells)} cells under {len(columns)} column names, "
                    f"so it is ambiguous which is which. Put quotes round any value that contains "
                    f"{layout.delimiter!r}, such as a number with a decimal comma."
                )
            yield number, dict(itertools.zip_longest(columns, cells[: len(columns)], fillvalue=""))

    return Table(name, columns, rows(), layout.delimiter)


def _plain_rows(lines: Iterator[Line]) -> Iterator[tuple[int, Row]]:
    for number, text in lines:
        text = clean(text)
        if text and not re.match(r"#($|#|\s|[^.]*$)", text):  # But "#1.wav" is a file.
            yield number, {"path": _unquote(text)}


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
