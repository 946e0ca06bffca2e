"""List files: from each row to an item, by way of the column that holds the paths."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.tables.cells import clean
from speechzoo.tables.delimited import Damage, Table, find_column, key, look_ahead, open_table
from speechzoo.tables.header import Expected, is_number
from speechzoo.tables.items import Item, Row
from speechzoo.tables.paths import (
    AUDIO_SUFFIXES,
    choose_base,
    has_audio_suffix,
    is_file,
    is_parquet_row,
    listed,
    locate,
    possible_bases,
)
from speechzoo.tables.times import Segmenter, time_columns

__all__ = ["AUDIO_SUFFIXES", "ListOptions", "has_audio_suffix", "list_items", "open_list"]

_DEGRADED_COLUMNS = ("deg", "filepath_deg")  # As listening tests name the audio under test.
_PATH_COLUMN = re.compile(
    r"deg|filepath_deg|(audio_?|wav_?)?(file_?path|file_?name|path|file)|audio|wav"
)


@dataclass(frozen=True)
class ListOptions:
    """What the user said about lists and datasets."""

    column: str | None = None
    """The column that holds the audio or its path."""
    data_dir: Path | None = None
    """Where relative paths start."""
    encoding: str | None = None
    segments: bool | None = None
    """Whether a row's times choose the stretch to process. By default they do, where certain."""
    times: tuple[str, str] | None = None
    """The columns of each stretch's start and end."""
    track: int | None = None
    """The sound track to take from each video."""
    channel_column: bool = True
    """Whether a column `channel` chooses each row's channel."""


def open_list(
    path: str, options: ListOptions, headings: frozenset[str] = frozenset()
) -> contextlib.AbstractContextManager[Table]:
    """Open a table of audio files. `headings` are further names that show where its header is."""
    bases = possible_bases(path, options.data_dir)

    def is_heading(cell: str) -> bool:
        if key(cell) in headings:
            return True
        if options.column is not None:
            return key(cell) == key(options.column)
        return is_path_heading(cell)

    def exists(cell: str) -> bool:
        return any(is_file(locate(base, cell)) for base in bases)

    return open_table(path, options.encoding, Expected(is_heading, has_audio_suffix, exists))


def list_items(
    table: Table, path: str, options: ListOptions, *, keep_column: bool = False
) -> Iterator[Item]:
    """An item for each row. With `keep_column`, the column of paths passes through as well."""
    first, entries = look_ahead(table.entries)
    rows = [row for _, row in first if not isinstance(row, Damage)]
    if not first:
        raise InputError(f"{table.name} lists no files. Add some rows to it.")
    if not rows:
        raise InputError(next(row.message for _, row in first if isinstance(row, Damage)))
    column = path_column(table, rows, options.column)
    if options.segments and not time_columns(tuple(table.columns)).names:
        raise InputError(
            f"`segments` needs the columns start and end, or offset and duration, but "
            f"{table.name} has only {', '.join(table.columns)}."
        )
    bases = possible_bases(path, options.data_dir)
    base = choose_base(path, bases, [_text(row.get(column)) for row in rows])
    segmenter = Segmenter(table.name, enabled=bool(options.segments))
    for line, row in entries:
        if isinstance(row, Damage):
            yield Item("", error=row.message)
            continue
        own = column if column in row else find_column(row, column, table.name) or column
        cells = {name: cell for name, cell in row.items() if keep_column or name != own}
        if not (text := _text(row.get(own))):
            yield Item("", cells, f"{table.name}, line {line} names no file.")
            continue
        yield segmenter.apply(listed(base, text, cells), f"{table.name}, line {line}")


def is_path_heading(name: str) -> bool:
    return _PATH_COLUMN.fullmatch(key(name)) is not None


def path_column(table: Table, rows: list[Row], wanted: str | None) -> str:
    """The column that names the audio, judged by the first rows unless the user chose it."""
    columns = ", ".join(table.columns)
    if wanted is not None:
        if column := find_column(table.columns, wanted, table.name):
            return column
        raise InputError(f"{table.name} has no column {wanted!r}. Its columns are: {columns}.")
    audio = [c for c in table.columns if any(has_audio_suffix(row.get(c)) for row in rows)]
    for name in _DEGRADED_COLUMNS:  # But `deg` may also be an angle.
        column = find_column(table.columns, name, table.name)
        if column and not (audio and all(is_number(row.get(column)) for row in rows)):
            return column
    named = [c for c in table.columns if is_path_heading(re.sub(r"\.\d+$", "", c))]
    # Results for a parquet file also carry the names that its recordings once had.
    in_parquet = [c for c in named if any(is_parquet_row(_text(row.get(c))) for row in rows)]
    candidates = in_parquet or [column for column in named if column in audio] or audio or named
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"It is ambiguous which column of {table.name} names the audio: "
            f"{' or '.join(candidates)}. Choose one with `column`."
        )
    raise InputError(
        f"No column of {table.name} seems to name audio files. Choose one with `column`: {columns}."
    )


def _text(cell: object) -> str:
    if isinstance(cell, dict):  # As Hugging Face's datasets write audio to JSON.
        cell = cell.get("path")
    return "" if cell is None else clean(str(cell))
