"""Results as text: CSV, JSON Lines, JSON, a table for the eye, plain text and subtitles."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from speechzoo.tables.delimited import Row
from speechzoo.tables.inputs import Numeral

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|[+-]", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Format:
    """Renders the rows of one file after another. `columns` maps names to widths on a terminal."""

    name: str
    appendable = True
    """Whether any whole number of files makes a valid document, so that a run can be resumed."""
    shows_errors = True

    def __init__(self, columns: dict[str, int], path_columns: Sequence[str] = ()) -> None:
        self.columns = columns
        self.path_columns = path_columns

    def header(self) -> str:
        return ""

    def render(self, rows: list[Row]) -> str:
        raise NotImplementedError

    def footer(self) -> str:
        return ""


class Csv(Format):
    name = "csv"

    def __init__(self, columns: dict[str, int], path_columns: Sequence[str] = ()) -> None:
        super().__init__({c: width for c, width in columns.items() if width >= 0}, path_columns)

    def header(self) -> str:
        return self._line([self._cell(name, "") for name in self.columns])

    def render(self, rows: list[Row]) -> str:
        return "".join(self._line([self._cell(r.get(c), c) for c in self.columns]) for r in rows)

    def _line(self, cells: list[str]) -> str:
        buffer = io.StringIO()
        delimiter = "\t" if self.name == "tsv" else ","
        csv.writer(buffer, delimiter=delimiter).writerow(cells)  # Quotes both \r and \n.
        return buffer.getvalue()[:-2] + "\n"

    def _cell(self, value: Any, column: str) -> str:
        """Text that a spreadsheet would run as a formula is defused. A path stays a valid path."""
        text = _text(value)
        if not isinstance(value, str) or not text.lstrip(" ").startswith(_FORMULA_START):
            return text
        if column in self.path_columns and text != "-":
            return f"./{text}"
        return text if _NUMBER.fullmatch(text) else f"'{text}"


class Tsv(Csv):
    name = "tsv"


class JsonLines(Format):
    name = "jsonl"

    def render(self, rows: list[Row]) -> str:
        return "".join(self._object(row) + "\n" for row in rows)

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
    """The one row of one file."""

    name = "json"
    appendable = False

    def render(self, rows: list[Row]) -> str:
        return self._object(rows[0], indent=2) + "\n"


class AlignedTable(Format):
    """Columns of fixed width, so that rows can be shown as they come. Errors are told apart."""

    name = "table"
    shows_errors = False

    def __init__(self, columns: dict[str, int], path_columns: Sequence[str] = ()) -> None:
        widths = {c: max(len(c), w) for c, w in columns.items() if w >= 0 and c != "error"}
        super().__init__(widths, path_columns)

    def header(self) -> str:
        return self.render([{name: name for name in self.columns}])

    def render(self, rows: list[Row]) -> str:
        lines = ("  ".join(self._cell(row.get(c), c) for c in self.columns) for row in rows)
        return "".join(line.rstrip() + "\n" for line in lines)

    def _cell(self, value: Any, column: str) -> str:
        width = self.columns[column]
        if isinstance(value, float):
            return f"{value:.3f}".rjust(width)
        text = "-" if value is None else printable(_text(value))
        numeric = column in ("start", "end") or re.search(r"_pred$|^r_p|^rmse|^n_", column)
        return text.rjust(width) if numeric else text.ljust(width)


class Text(Format):
    """A transcript's text alone."""

    name = "text"
    appendable = False
    shows_errors = False

    def render(self, rows: list[Row]) -> str:
        return "" if rows[0]["error"] else rows[0]["text"] + "\n"


class LabelledText(Text):
    """A line for each file: its path, a tab and its text."""

    appendable = True

    def render(self, rows: list[Row]) -> str:
        return f"{printable(rows[0][self.path_columns[0]])}\t{rows[0].get('text') or ''}\n"


class Srt(Text):
    name = "srt"

    def render(self, rows: list[Row]) -> str:
        from speechzoo.tasks.transcription import subtitles
        from speechzoo.tasks.transcription.transcript import Transcript, Word

        [row] = rows
        if row["error"]:
            return ""
        transcript = Transcript(row["text"], [Word(**word) for word in row["words"]])
        return subtitles.to_srt(transcript) if self.name == "srt" else subtitles.to_vtt(transcript)


class Vtt(Srt):
    name = "vtt"


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def encode(text: str) -> bytes:
    """UTF-8, with an escape for each byte of a file name that is not valid Unicode."""
    with contextlib.suppress(UnicodeError):  # A name may be UTF-8 although the locale is not.
        text = text.encode("utf-8", "surrogateescape").decode()
    return text.encode("utf-8", "backslashreplace")


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
