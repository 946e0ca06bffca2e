"""Results as text: CSV, TSV, JSON Lines, JSON, and a table for the eye."""

import contextlib
import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from speechzoo.tables.formulas import guarded
from speechzoo.tables.items import Numeral, Row

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_as_json = json.JSONEncoder(ensure_ascii=False).encode  # `json.dumps` would make one for each cell.


@dataclass(frozen=True)
class Column:
    name: str
    width: int = 0
    """On a terminal, if its values are longer than its name."""
    number: bool = False
    path: bool = False
    nested: bool = False
    """Whether it holds lists or objects, which only the JSON formats show."""
    added: bool = False
    """Whether a released version lacked it. A run that such a version began goes on without it."""


class Format(ABC):
    """Renders the rows of one input after another."""

    name: ClassVar[str]
    appendable: ClassVar[bool] = True
    """Whether any whole number of inputs makes a valid file, so that a run can be resumed."""
    lists_failures: ClassVar[bool] = True
    """Whether an input that failed can be seen in it."""
    written_by_model: ClassVar[bool] = False
    """Whether it is made of no rows: whoever computes an input writes its file, as with audio."""

    def __init__(self, columns: Sequence[Column], *, several_inputs: bool = False) -> None:
        self.columns = {column.name: column for column in columns if self.shows(column)}
        self.several_inputs = several_inputs

    @property
    def suffix(self) -> str:
        return ".txt" if self.name == "text" else f".{self.name}"

    def shows(self, column: Column) -> bool:
        return True

    def header(self) -> str:
        return ""

    @abstractmethod
    def render(self, rows: list[Row]) -> str: ...

    def footer(self) -> str:
        return ""

    def is_whole_row(self, line: str) -> bool:
        """Whether a last line that has no line break lacks nothing else. False if unknown."""
        return False

    def continue_after(self, results: Path) -> None:  # noqa: B027 (an optional hook)
        """Called when the rows to come are added to those of an earlier run."""


class Csv(Format):
    name = "csv"
    delimiter = ","

    def shows(self, column: Column) -> bool:
        return not column.nested

    def header(self) -> str:
        return self._line([guarded(name) for name in self.columns])

    def render(self, rows: list[Row]) -> str:
        return "".join(self._line(self._cells(row)) for row in rows)

    def is_whole_row(self, line: str) -> bool:
        return len(next(csv.reader([line], delimiter=self.delimiter))) >= len(self.columns)

    def _cells(self, row: Row) -> list[str]:
        return [_csv_cell(row.get(name), column) for name, column in self.columns.items()]

    def _line(self, cells: list[str]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=self.delimiter).writerow(cells)  # Quotes both \r and \n.
        return buffer.getvalue().removesuffix("\r\n") + "\n"


class Tsv(Csv):
    name = "tsv"
    delimiter = "\t"


class JsonLines(Format):
    name = "jsonl"

    def render(self, rows: list[Row]) -> str:
        return "".join(self._object(row) + "\n" for row in rows)

    def is_whole_row(self, line: str) -> bool:
        try:
            json.loads(line)
        except ValueError:
            return False
        return True

    def _object(self, row: Row, indent: int | None = None) -> str:
        values = {column: row.get(column) for column in self.columns}
        for column, value in values.items():
            if isinstance(value, Numeral):
                values[column] = json.loads(value.removeprefix("+"))
        return json.dumps(values, ensure_ascii=False, indent=indent)


class JsonArray(JsonLines):
    name = "json"
    appendable = False
    _separator = "\n"

    def header(self) -> str:
        return "["

    def render(self, rows: list[Row]) -> str:
        text = self._separator + ",\n".join(map(self._object, rows))
        self._separator = ",\n"
        return text

    def footer(self) -> str:
        return "\n]\n"


class JsonDocument(JsonLines):
    """The one row of one input."""

    name = "json"
    appendable = False

    def render(self, rows: list[Row]) -> str:
        return self._object(rows[0], indent=2) + "\n"


class AlignedTable(Format):
    """Columns of fixed width, so that rows can be shown as they come. Errors are told apart."""

    name = "table"

    def shows(self, column: Column) -> bool:
        return not column.nested and column.name != "error"

    def header(self) -> str:
        return self.render([{name: name for name in self.columns}])

    def render(self, rows: list[Row]) -> str:
        lines = (
            "  ".join(_aligned(row.get(name), column) for name, column in self.columns.items())
            for row in rows
        )
        return "".join(line.rstrip() + "\n" for line in lines)


TABLES: dict[str, type[Format]] = {
    format.name: format for format in (AlignedTable, Csv, Tsv, JsonLines, JsonArray)
}


def escape_controls(text: str) -> str:
    """One line of valid Unicode, with nothing that a terminal would act on."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], encode(text).decode())


def encode(text: str) -> bytes:
    """UTF-8, with an escape for each byte of a file name that is not valid Unicode."""
    with contextlib.suppress(UnicodeError):  # A name may be UTF-8 although the locale is not.
        text = text.encode("utf-8", "surrogateescape").decode()
    return text.encode("utf-8", "backslashreplace")


def _csv_cell(value: object, column: Column) -> str:
    return guarded(value, is_path=column.path) if isinstance(value, str) else _text(value)


def _aligned(value: object, column: Column) -> str:
    width = max(column.width, len(column.name))
    if isinstance(value, float):
        return f"{value:.3f}".rjust(width)
    text = "-" if value is None else escape_controls(_text(value))
    return text.rjust(width) if column.number else text.ljust(width)


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else _as_json(value)
