"""Lines of delimited text to cells. Each comes with its line number, for messages."""

import csv
import re
from collections.abc import Iterator

from speechzoo.errors import InputError

Line = tuple[int, str]
Record = tuple[int, list[str]]

_INVISIBLE = " \t\n\r\f\v\x1a\u00a0\u200b\u202a\u202c\u3000\ufeff"


def clean(text: str) -> str:
    """Strip white space, including the kinds that cannot be seen."""
    return text.strip(_INVISIBLE)


def split_records(lines: Iterator[Line], delimiter: str, name: str) -> Iterator[Record]:
    """Split lines into cleaned cells, skipping empty rows."""
    width = 0
    while line := next(lines, None):
        number, text = line
        cells = text.split(delimiter)
        if '"' in text:
            literal = False
            is_open = text.count('"') % 2
            if not width and is_open:  # With no header, only the next line can tell the width.
                width = len(cells) if len(cells) > 1 else 0
            if delimiter in "\t|" and len(cells) == width:
                # Such files often quote nothing, so a cell may open a quotation and not close it.
                following = next(lines, None)
                literal = following is None or following[1].count(delimiter) + 1 == width
                literal = literal or not is_open
                lines = _push_back(following, lines)
            cells = list(map(unquote, cells)) if literal else _quoted(line, lines, delimiter, name)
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


def unquote(cell: str) -> str:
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
