"""List files: from each row to an item, by way of the column that holds the paths."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.messages import Message
from speechzoo.tables.cells import cell_text
from speechzoo.tables.datasets.toolkits import flattened, in_nemo_shard, without_placeholder
from speechzoo.tables.delimited import Damage, Table, find_column, key, look_ahead, open_table
from speechzoo.tables.header import Expected, is_number
from speechzoo.tables.items import Item, Row
from speechzoo.tables.paths import (
    Stems,
    below,
    choose_base,
    has_audio_suffix,
    is_file,
    is_parquet_row,
    locate,
    possible_bases,
)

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
    path: str,
    options: ListOptions,
    headings: frozenset[str] = frozenset(),
    names: frozenset[str] = frozenset(),
) -> contextlib.AbstractContextManager[Table]:
    """Open a table of audio files.

    Args:
        headings: Further names of columns, which show where its header is.
        names: Of files that may not be at hand, without extensions. They show where its rows are.
    """
    bases, stems = possible_bases(path, options.data_dir), Stems()

    def is_heading(cell: str) -> bool:
        if key(cell) in headings:
            return True
        if options.column is not None:
            return key(cell) == key(options.column)
        return is_path_heading(cell)

    def exists(cell: str) -> bool:
        return any(is_file(locate(base, cell)) for base in bases)

    def is_stem(cell: str) -> bool:
        is_known = cell in names or any(stems.files(base, cell) for base in bases)
        return is_known and not is_heading(cell)

    expected = Expected(is_heading, has_audio_suffix, exists, is_stem)
    return open_table(path, options.encoding, expected)


def read_list(
    table: Table, path: str, options: ListOptions, *, keep_column: bool = False
) -> tuple[str, Iterator[Item]]:
    """The column of paths, and an item for each row. With `keep_column`, it is among the cells."""
    first, entries = look_ahead(table.entries)
    rows = [flattened(row) for _, row in first if not isinstance(row, Damage)]
    if not first:
        raise InputError("{path} lists no files. Add some rows to it.", path=table.name)
    if not rows:
        raise InputError(next(row.message for _, row in first if isinstance(row, Damage)))
    bases, stems = possible_bases(path, options.data_dir), Stems()
    column = path_column(table, rows, options.column, _with_stems(table, rows, bases, stems))
    base = _own_root(table, path, options) or choose_base(
        path, bases, [_entry(row.get(column)) for row in rows], stems
    )

    def item(line: int, row: Row) -> Item:
        own = column if column in row else find_column(row, column, table.name) or column
        cells = {name: cell for name, cell in row.items() if keep_column or name != own}
        if not (entry := _entry(row.get(own))):
            error = Message("{path}, line {line} names no file.", path=table.name, line=line)
            return Item("", cells, error)
        files = stems.files(base, entry) or [in_nemo_shard(row, entry, base) or locate(base, entry)]
        found = Item(files[0], cells, relative=below(base, files[0]), line=line)
        if len(files) == 1:
            return found
        error = Message(
            "{path} is ambiguous: it could be {files}. Give its extension in the list.",
            path=locate(base, entry),
            files=" or ".join(files),
        )
        return dataclasses.replace(found, path=locate(base, entry), error=error)

    return column, (
        Item("", error=row.message) if isinstance(row, Damage) else item(line, flattened(row))
        for line, row in entries
    )


def is_path_heading(name: str) -> bool:
    return _PATH_COLUMN.fullmatch(key(name)) is not None


def path_column(
    table: Table, rows: list[Row], wanted: str | None, with_stems: list[str] | None = None
) -> str:
    """The column that names the audio, judged by the first rows unless the user chose it.

    Args:
        with_stems: The columns that name audio files without their extension.
    """
    columns = ", ".join(table.columns)
    if wanted is not None:
        if column := find_column(table.columns, wanted, table.name):
            return column
        raise InputError(
            "{path} has no column {wanted!r}. Its columns are: {columns}.",
            path=table.name,
            wanted=wanted,
            columns=columns,
        )
    audio = [c for c in table.columns if any(has_audio_suffix(row.get(c)) for row in rows)]
    for name in _DEGRADED_COLUMNS:  # But `deg` may also be an angle.
        column = find_column(table.columns, name, table.name)
        if column and not (audio and all(is_number(row.get(column)) for row in rows)):
            return column
    named = [c for c in table.columns if is_path_heading(re.sub(r"\.\d+$", "", c))]
    # Results for a parquet file also carry the names that its recordings once had.
    in_parquet = [c for c in named if any(is_parquet_row(_entry(row.get(c))) for row in rows)]
    candidates = in_parquet or [c for c in named if c in audio] or audio or named or with_stems
    if not candidates:
        raise InputError(
            "No column of {path} seems to name audio files. Give their folder as `data_dir`, or "
            "choose one with `column`: {columns}.",
            path=table.name,
            columns=columns,
            option="column",
        )
    if len(candidates) > 1:
        raise InputError(
            "It is ambiguous which column of {path} names the audio: {columns}. Choose one with "
            "`column`.",
            path=table.name,
            columns=" or ".join(candidates),
            option="column",
        )
    return candidates[0]


def _with_stems(table: Table, rows: list[Row], bases: list[Path], stems: Stems) -> list[str]:
    """The columns that name the most files by their stems, in a list that has no full names."""
    if any(has_audio_suffix(cell) for row in rows for cell in row.values()):
        return []
    counts = {}
    for column in table.columns:
        entries = {_entry(row.get(column)) for row in rows}
        counts[column] = sum(any(stems.files(base, entry) for base in bases) for entry in entries)
    return [column for column, count in counts.items() if 0 < count == max(counts.values())]


def _own_root(table: Table, path: str, options: ListOptions) -> Path | None:
    """The folder on the first line of a fairseq manifest, unless the user named another."""
    if table.root is None or options.data_dir is not None:
        return None
    for base in (expand_home(path).parent, Path()):
        if (root := Path(locate(base, table.root))).is_dir():
            return root
    raise InputError(
        "The paths in {path} start from {root}, which is not a folder here. Say where they start "
        "with `data_dir`.",
        path=table.name,
        root=table.root,
        option="data_dir",
    )


def _entry(cell: object) -> str:
    if isinstance(cell, dict):  # As Hugging Face's datasets write audio to JSON.
        cell = cell.get("path")
    return without_placeholder(cell_text(cell))
