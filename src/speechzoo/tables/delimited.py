"""Tables as people save them: CSV, TSV, JSON Lines or a plain list, read as a stream of rows.

No line with anything on it disappears. It becomes a row, a `Damage`, or a warning that says why it
was skipped.
"""

import contextlib
import dataclasses
import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.notices import warn
from speechzoo.tables.cells import Cells, Line, Splitter, at_line, clean, read_lines, unquote
from speechzoo.tables.formulas import are_results, unguarded
from speechzoo.tables.header import Expected, Header, find_header, find_root, is_number, is_remark
from speechzoo.tables.items import Row
from speechzoo.tables.json_rows import (
    JsonRows,
    document_rows,
    is_json_document,
    is_json_lines,
    line_rows,
)
from speechzoo.tables.textio import open_text

_T = TypeVar("_T")
_SAMPLE_LINES = 200
_MOST_WARNINGS = 10
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")  # Round a table that was pasted from Markdown.


@dataclass(frozen=True)
class Damage:
    """A line that cannot be read as a row."""

    message: Message


Entries = Iterator[tuple[int, Row | Damage]]


@dataclass
class Table:
    """An open table. `entries` yields each row with its line number, once."""

    name: str
    columns: list[str]
    entries: Entries
    delimiter: str | None
    """None where values have types, as in JSON, whose later rows may add columns."""
    root: str | None = None
    """The folder that a fairseq manifest names on its first line."""

    @property
    def rows(self) -> Iterator[tuple[int, Row]]:
        """The entries, for a reader that cannot go on after a damaged line."""
        for line, row in self.entries:
            if isinstance(row, Damage):
                raise InputError(row.message)
            yield line, row


def key(name: str) -> str:
    """A column's name without regard to case, spacing or hyphens."""
    return re.sub(r"[\s_-]+", "_", clean(name).casefold())


def find_column(columns: Iterable[str], name: str, table: str) -> str | None:
    """The column called `name`, however it is capitalised or spaced."""
    found = [column for column in columns if key(re.sub(r"\.\d+$", "", column)) == key(name)]
    if len(found) > 1:
        raise InputError(
            "{path} has {count} columns called {name!r}, which is ambiguous. Rename one.",
            path=table,
            count=len(found),
            name=name,
        )
    return found[0] if found else None


@contextlib.contextmanager
def open_table(
    path: str, encoding: str | None, expected: Expected | Callable[[str], bool]
) -> Iterator[Table]:
    """Open a table. `expected` may be just the test for a heading that the caller needs."""
    name = "standard input" if path == "-" else path
    expected = expected if isinstance(expected, Expected) else Expected(expected)
    with open_text(path, encoding) as file, contextlib.closing(_Reader(name, expected)) as reader:
        yield reader.table(read_lines(file, name))


class _Reader:
    def __init__(self, name: str, expected: Expected) -> None:
        self._name = name
        self._expected = expected
        self._skipped: list[int] = []

    def table(self, lines: Iterator[Line]) -> Table:
        lines = (line for line in lines if not _FENCE.fullmatch(line.text))
        sample, lines = look_ahead(lines)
        if not any(line.problem or clean(line.text) for line in sample):
            raise InputError("{path} is empty. List some files in it.", path=self._name)
        if is_json_document(sample, self._expected):
            return self._json_table(document_rows(lines, self._name))
        if is_json_lines(sample, self._name):
            return self._json_table(line_rows(lines, self._name, self._skip))
        return self._text_table(sample, lines)

    def _text_table(self, sample: list[Line], lines: Iterator[Line]) -> Table:
        words = (word for line in sample for word in re.split(r'[\s,;|"]+', line.text))
        if not any(map(self._expected.is_value, words)):
            self._expected = dataclasses.replace(self._expected, is_value=self._expected.is_stem)
        is_csv = re.search(r"\.(csv|tsv|tab)(\.gz)?$", self._name.lower()) is not None
        if found := find_root(sample, self._expected):
            root, unnamed = found
            columns = ["path", "samples"]
            below = (line for line in lines if line.number != root.line)
            rows = self._delimited_rows(below, unnamed, columns)
            return Table(self._name, columns, rows, unnamed.delimiter, root.values[0])
        header = find_header(sample, self._expected, is_csv=is_csv)
        if header is None:
            rows = self._plain_rows(lines, self._title_lines(sample))
            return Table(self._name, ["path"], rows, "\n")
        columns = _unique_names(header)
        entries = self._delimited_rows(lines, header, columns)
        if are_results(columns):
            columns, entries = list(map(unguarded, columns)), map(self._unguarded, entries)
        return Table(self._name, columns, entries, header.delimiter)

    def _unguarded(self, entry: tuple[int, Row | Damage]) -> tuple[int, Row | Damage]:
        line, row = entry
        if isinstance(row, Damage):
            return entry
        return line, {
            unguarded(name): unguarded(
                cell, is_path=cell.startswith("./") and self._expected.is_value(cell)
            )
            for name, cell in row.items()
        }

    def close(self) -> None:
        if more := self._skipped[_MOST_WARNINGS:]:
            numbers = ", ".join(map(str, more[:100])) + (", ..." if len(more) > 100 else "")
            warn(
                "{path}: {count:,} more lines are skipped likewise: {numbers}.",
                path=self._name,
                count=len(more),
                numbers=numbers,
            )

    def _skip(self, number: int, text: str, reason: str) -> None:
        self._skipped.append(number)
        if len(self._skipped) <= _MOST_WARNINGS:
            warn(
                "{path}, line {line} ({text!r}) {reason}, and is skipped.",
                path=self._name,
                line=number,
                text=clean(text)[:60],
                reason=reason,
            )

    def _damage(self, number: int, problem: str) -> tuple[int, Damage]:
        return number, Damage(at_line(self._name, number, problem))

    def _delimited_rows(self, lines: Iterator[Line], header: Header, columns: list[str]) -> Entries:
        delimiter, names = header.delimiter, header.names[: len(columns)]
        # Common Voice quotes nothing, and many of its sentences open or close a quotation.
        bare_quotes = delimiter == "\t" and {"client_id", "sentence"} <= set(names)
        body = self._below_title(lines, header)
        rows = Splitter(body, delimiter, self._expected.is_value, bare_quotes=bare_quotes)
        for row in self._without_summary(rows, delimiter):
            values, text = row.values, delimiter.join(row.values)
            if row.problem:
                yield self._damage(row.line, row.problem)
            elif row.line == header.line and not header.is_missing:
                if any(map(is_number, names)) and not any(map(self._expected.is_heading, names)):
                    self._skip(row.line, text, "is taken for the header")
            elif values[: len(names)] == names:
                self._skip(row.line, text, "repeats the header")
            elif self._is_comment(values, len(columns)):
                self._skip(row.line, text, "is taken for a comment")
            elif any(values[len(columns) :]):
                yield self._damage(
                    row.line,
                    f"has {len(values)} cells under {len(columns)} column names, so it is "
                    "ambiguous which is which. Put quotes round any value that contains "
                    f"{delimiter!r}, such as a number with a decimal comma",
                )
            else:
                if row.has_stray_quote and delimiter in ",;":
                    warn(
                        "{path}, line {line}: a stray quotation mark is read as text.",
                        path=self._name,
                        line=row.line,
                    )
                cells = itertools.zip_longest(columns, values[: len(columns)], fillvalue="")
                yield row.line, dict(cells)

    def _below_title(self, lines: Iterator[Line], header: Header) -> Iterator[Line]:
        for line in lines:
            if line.number >= header.line or line.problem:
                yield line
            elif clean(line.text.replace(header.delimiter, "")):
                self._skip(line.number, line.text, "is taken for a title")

    def _is_comment(self, values: list[str], width: int) -> bool:
        """CSV has no comments, so a line that starts with # is a row if it can be one."""
        first, expected = values[0], self._expected
        if not first.startswith("#") or expected.exists(first):
            return False
        if expected.is_prose:
            return len(values) < width
        if expected.is_value(first):  # A row that was commented out, or a missing file.
            return first.startswith("# ") or expected.exists(first.lstrip("# "))
        has_data = any(expected.is_value(value) or is_number(value) for value in values)
        return len(values) < width or (not has_data and first[1:2] in ("", " ", "#"))

    def _is_plain_comment(self, text: str) -> bool:
        is_words = text.startswith("#") and "." not in text and not self._expected.exists(text)
        return is_words or self._is_comment([text], 1)

    def _without_summary(self, rows: Iterable[Cells], delimiter: str) -> Iterator[Cells]:
        """Skip closing rows such as `Total` or `Mean`. Rows like them further up are data."""
        held: list[Cells] = []
        for row in rows:
            label = next(filter(None, row.values), "")
            could_sum_up = _SUMMARY.fullmatch(label) and len(held) < 3
            could_sum_up = could_sum_up and not self._expected.is_prose
            could_sum_up = could_sum_up and not self._expected.is_value(label)
            if could_sum_up and not any(re.search(r"\.\d?[A-Za-z]", cell) for cell in row.values):
                held.append(row)
            else:
                yield from (*held, row)
                held.clear()
        for row in held:
            self._skip(row.line, delimiter.join(row.values), "seems to sum up the rows above")

    def _title_lines(self, sample: list[Line]) -> set[int]:
        """In a plain list, the few lines of words above the first value."""
        lines = [line for line in sample if not is_remark(line.text)][:4]
        for index, line in enumerate(lines):
            text = clean(unquote(line.text))
            if self._expected.is_value(text) or self._expected.exists(text):
                return {above.number for above in lines[:index]}
            if re.search(r"[/\\]|\.\w", text):
                break
        return set()

    def _plain_rows(self, lines: Iterator[Line], titles: set[int]) -> Entries:
        for line in lines:
            text = unquote(clean(line.text))
            if line.problem:
                yield self._damage(line.number, line.problem)
            elif line.number in titles:
                self._skip(line.number, text, "is taken for a heading")
            elif self._is_plain_comment(text):
                self._skip(line.number, text, "is taken for a comment")
            elif text:
                yield line.number, {"path": text}

    def _json_table(self, rows: JsonRows) -> Table:
        first, entries = look_ahead(
            (line, Damage(row) if isinstance(row, Message) else row) for line, row in rows
        )
        names = (name for _, row in first if not isinstance(row, Damage) for name in row)
        return Table(self._name, list(dict.fromkeys(names)), entries, None)


def look_ahead(values: Iterator[_T]) -> tuple[list[_T], Iterator[_T]]:
    """The first values, and all of them. An error among the first is raised in its turn."""
    first: list[_T] = []
    failure: Exception | None = None
    try:
        first.extend(itertools.islice(values, _SAMPLE_LINES))
    except (EOFError, zlib.error, OSError) as error:  # A compressed file is damaged.
        if not first:
            raise
        failure = error

    def again() -> Iterator[_T]:
        yield from first
        if failure is not None:
            raise failure
        yield from values

    return first, again()


def _unique_names(header: Header) -> list[str]:
    """Names as pandas gives them: a second `mos` is `mos.1`."""
    names = list(header.names)
    while names and not names[-1] and not header.is_missing:
        names.pop()
    columns: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        column, copies = name or f"column_{position}", 0
        while column in columns:
            copies += 1
            column = f"{name}.{copies}"
        columns[column] = None
    return list(columns)
