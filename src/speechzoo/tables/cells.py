"""Lines of delimited text to cells: by CSV's strict rules first, and as typed where those fail."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from speechzoo.errors import InputError
from speechzoo.messages import Message

MAX_LINE_CHARACTERS = 64_000_000
_INVISIBLE = " \t\n\r\f\v\x1a\u00a0\u200b\u202a\u202c\u3000\ufeff"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class Line(NamedTuple):
    number: int
    text: str
    problem: str = ""
    """Why the line cannot be read, as the end of a sentence. Then it has no text."""


class Cells(NamedTuple):
    """One row of a delimited table."""

    line: int
    values: list[str]
    problem: str = ""
    has_stray_quote: bool = False


def clean(text: str) -> str:
    """Strip white space, including the kinds that cannot be seen."""
    return text.strip(_INVISIBLE)


def cell_text(cell: object) -> str:
    return "" if cell is None else clean(str(cell))


def unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(clean(cell))
    return match[1].replace('""', '"') if match else cell


def at_line(path: str | Path, line: int, problem: str) -> Message:
    """A sentence about a line, which `problem` ends."""
    return Message("{path}, line {line} {problem}.", path=path, line=line, problem=problem)


def read_lines(file: TextIO, name: str) -> Iterator[Line]:
    """Number the lines. One that is too long is passed over without being kept."""
    too_long = f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
    for number in itertools.count(1):
        text = file.readline(MAX_LINE_CHARACTERS)
        if not text:
            return
        if len(text) < MAX_LINE_CHARACTERS or text.endswith("\n"):
            yield Line(number, text)
            continue
        for _ in range(300):
            text = file.readline(MAX_LINE_CHARACTERS // 64)
            if not text or text.endswith("\n"):
                break
        else:
            raise InputError(at_line(name, number, f"{too_long}. Check that it is a list"))
        yield Line(number, "", too_long)


class Splitter:
    """Splits lines into cleaned cells, and passes over empty rows.

    Args:
        is_value: Whether a cell is a file's name. It shows that a line is a row of its own.
        bare_quotes: The writer quotes nothing, so quotation marks belong to the text.
    """

    def __init__(
        self,
        lines: Iterable[Line],
        delimiter: str,
        is_value: Callable[[str], bool],
        *,
        bare_quotes: bool = False,
    ) -> None:
        self._lines = iter(lines)
        self._unread: deque[Line] = deque()
        self._delimiter = delimiter
        self._is_value = is_value
        self._bare_quotes = bare_quotes
        self._width = 0

    def __iter__(self) -> Iterator[Cells]:
        while line := self._next_line():
            if line.problem:
                yield Cells(line.number, [""], line.problem)
                continue
            values, has_stray_quote = self._split(line)
            values = [clean(value) for value in values]
            if any(values):
                self._width = len(values)
                yield Cells(line.number, values, has_stray_quote=has_stray_quote)

    def _next_line(self) -> Line | None:
        return self._unread.popleft() if self._unread else next(self._lines, None)

    def _split(self, line: Line) -> tuple[list[str], bool]:
        typed = line.text.split(None if self._delimiter == " " else self._delimiter)
        if '"' not in line.text:
            return typed, False
        is_resaved = line.text.startswith('"')  # By a program that quotes every cell.
        if self._bare_quotes and len(typed) == self._width and not is_resaved:
            return [unquote(cell) if '""' in cell else cell for cell in typed], False
        if (strict := self._split_strictly(line)) is not None:
            return strict, False
        is_open = line.text.count('"') % 2 == 1
        if is_open or len(typed) == self._width:
            return [unquote(cell) for cell in typed], is_open
        try:  # As in `"Smith, J" ,3`.
            return next(
                csv.reader([line.text], delimiter=self._delimiter, skipinitialspace=True)
            ), False
        except csv.Error:
            return typed, True

    def _split_strictly(self, first: Line) -> list[str] | None:
        """The row by RFC 4180, in which a quoted cell may go on over further lines."""
        further: list[Line] = []

        def texts() -> Iterator[str]:
            yield first.text
            while line := self._next_line():
                further.append(line)
                if line.problem:
                    return
                yield line.text

        reader = csv.reader(texts(), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            values = next(reader)
        except csv.Error:
            values = None
        if values is None or (further and self._are_rows(first, further)):
            self._unread.extendleft(reversed(further))
            return None
        return values

    def _are_rows(self, first: Line, further: list[Line]) -> bool:
        """Whether a stray quotation mark has taken in the rows below, up to the next one."""
        rows = [line.text.split(self._delimiter) for line in (first, *further)]
        has_value = [any(self._is_value(unquote(cell)) for cell in row) for row in rows]
        if any(has_value):
            below = zip(rows[1:], has_value[1:], strict=True)
            return has_value[0] and any(len(row) > 1 and found for row, found in below)
        return self._width > 1 and all(len(row) == self._width for row in rows)
