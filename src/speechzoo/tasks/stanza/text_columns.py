"""Texts that stand in a column of a table, such as a manifest or our own transcripts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.tables.cells import at_line, cell_text
from speechzoo.tables.delimited import Damage, Table, find_column, key, open_table
from speechzoo.tables.header import Expected
from speechzoo.tables.items import Row
from speechzoo.tables.lists import is_path_heading
from speechzoo.tables.paths import has_audio_suffix

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json")

_ID_COLUMNS = ("id", "utt_id", "utterance_id", "segment_id", "key")
_STRETCH_COLUMNS = ("channel", "start", "end", "offset")  # which tell a file's rows apart
_USUAL_HEADINGS = {"id", "text", "sentence", "transcript", "transcription"}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_HEADER = re.compile(r'"?\w[\w.-]*"?([,;|\t]"?\w[\w.-]*"?)+\n')
_TURN = re.compile(r"\[channel (?P<channel>\d+)\] (?P<text>.*?)(?=\s\[channel \d+\] |$)", re.DOTALL)


@dataclass(frozen=True)
class RowText:
    """A cell or, in the transcript of a call, one talker's turn, which begins at `start_char`."""

    id: str | None
    text: str
    is_first: bool = True
    start_char: int = 0
    channel: int | None = None


def is_table(name: str, head: str) -> bool:
    """By a file's name or, as for a pipe, by its start: a JSON object, or a row of headings."""
    if name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES) or _JSON_START.match(head):
        return True
    if "\t" in head and has_audio_suffix(head.partition("\t")[0]):  # Our text for many files.
        return True
    header = _HEADER.match(head)
    names = re.findall(r"[\w.-]+", header[0]) if header else []
    return any(key(name) in _USUAL_HEADINGS or is_path_heading(name) for name in names)


def read_texts(
    path: str, encoding: str | None, text_column: str, id_column: str | None
) -> Iterator[RowText | Damage]:
    """Each row's text, with its id: its own, else its audio file, else its line number."""
    expected = Expected(lambda cell: key(cell) == key(text_column), is_prose=True)
    with open_table(path, encoding, expected) as table:
        column = _named(table, text_column, "text_column")
        ids = [_named(table, id_column, "id_column")] if id_column else _id_columns(table, column)
        for line, row in table.entries:
            if isinstance(row, Damage):
                yield row
            elif isinstance(text := row.get(column), list | dict):
                yield Damage(at_line(table.name, line, f"has no plain text under {column!r}"))
            else:
                text = text if isinstance(text, str) else cell_text(text)
                yield from turns_of(_id_of(row, ids) or f"line {line}", text)


def damage_error(damaged: list[Damage]) -> InputError:
    """For the rows that could not be read, once all the others are done."""
    if len(damaged) == 1:
        return InputError(damaged[0].message)
    first = damaged[0].message
    more = "{first} {count:,} later rows cannot be read either."
    return InputError(Message(more, first=first, count=len(damaged) - 1, path=first.path))


def is_call(text: str) -> bool:
    """`transcribe` labels each turn of a call with its channel. Nobody said those labels."""
    return _TURN.match(text) is not None


def turns_of(row_id: str | None, cell: str) -> list[RowText]:
    if not is_call(cell):
        return [RowText(row_id, cell)]
    turns = list(_TURN.finditer(cell))
    return [
        RowText(row_id, turn["text"], turn is turns[0], turn.start("text"), int(turn["channel"]))
        for turn in turns
    ]


def _named(table: Table, wanted: str, option: str) -> str:
    if column := find_column(table.columns, wanted, table.name):
        return column
    if table.delimiter == "\n":  # plain lines, whose one column has no heading
        raise InputError(
            "{path} has no heading {wanted!r}. Check the name, or add a row of headings.",
            path=table.name,
            wanted=wanted,
            option=option,
        )
    raise InputError(
        "{path} has no column {wanted!r}. Its columns are: {columns}.",
        path=table.name,
        wanted=wanted,
        columns=", ".join(table.columns),
        option=option,
    )


def _id_columns(table: Table, text_column: str) -> list[str]:
    columns = {key(column): column for column in table.columns if column != text_column}
    if own := [columns[name] for name in _ID_COLUMNS if name in columns]:
        return own[:1]
    if paths := [column for column in columns.values() if is_path_heading(column)]:
        return [paths[0], *(columns[name] for name in _STRETCH_COLUMNS if name in columns)]
    return []


def _id_of(row: Row, columns: list[str]) -> str:
    return ":".join(filter(None, (cell_text(row.get(column)) for column in columns)))
