"""Parquet files with the audio inside, as Hugging Face's datasets are (the `datasets` extra)."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from speechzoo.audio.embedded import ParquetCell
from speechzoo.errors import InputError, first_line, require
from speechzoo.messages import Message
from speechzoo.tables.delimited import Table, find_column
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions, read_list

MAX_ROW_GROUP_BYTES = 2_000_000_000


def parquet_items(path: str, options: ListOptions, *, or_list: bool = True) -> Iterator[Item]:
    """An item for each row. With `or_list`, a file that only names its audio is read as a list."""
    arrow, parquet = require("pyarrow", "datasets"), require("pyarrow.parquet", "datasets")
    try:
        with Path(path).open("rb") as source:  # Given a name, pyarrow would also follow a URL.
            yield from _items(parquet.ParquetFile(source), path, options, or_list)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        problem = Message(
            "{path} cannot be read: {why}. Check or copy it again.", path=path, why=reason
        )
        yield Item(path, error=problem)


def _items(file: Any, path: str, options: ListOptions, or_list: bool) -> Iterator[Item]:
    fields = {field.name: field.type for field in file.schema_arrow}
    audio = [name for name, kind in fields.items() if _may_hold_audio(kind)]
    others = [
        name for name, kind in fields.items() if name not in audio and "binary" not in str(kind)
    ]
    column = _audio_column(audio, path, options.column)
    if column is None:
        rows = enumerate(_rows(file, range(file.num_row_groups), others), 1)
        if or_list:
            yield from read_list(Table(path, others, rows, None), path, options)[1]
        return
    if "path" in _parts(fields[column]):
        others.append(f"{column}.path")
    if not file.metadata.num_rows:
        raise InputError("{path} has no rows.", path=path)
    first = 0
    for group in range(file.num_row_groups):
        yield from _group_items(file, path, column, others, group, first)
        first += file.metadata.row_group(group).num_rows


def _group_items(
    file: Any, path: str, column: str, others: list[str], group: int, first: int
) -> Iterator[Item]:
    arrow = require("pyarrow", "datasets")
    description, container = file.metadata.row_group(group), str(Path(path).absolute())
    done, size = 0, description.total_byte_size // max(description.num_rows, 1)
    try:
        if description.total_byte_size > MAX_ROW_GROUP_BYTES:
            raise InputError("its row group is over the limit of 2 GB. Write smaller groups")
        blank: Iterator[Row] = ({} for _ in range(description.num_rows))
        for cells in _rows(file, [group], others) if others else blank:
            if name := (cells.pop(column, None) or {}).get("path"):
                cells[f"{column}_path"] = name
            source = ParquetCell(container, str(first + done), size, column, group, done)
            identifier = None if cells.get("id") is None else str(cells["id"])
            yield Item(f"{path}/{source.member}", cells, id=identifier, embedded=source)
            done += 1
    except (arrow.ArrowException, OSError, ValueError) as error:
        rows = f"rows {first + done} to {first + description.num_rows - 1}"
        problem = Message(
            "{path}, {rows} cannot be read: {why}.", path=path, rows=rows, why=first_line(error)
        )
        yield Item(f"{path}/{first + done}", error=problem)


def _rows(file: Any, groups: Any, columns: list[str]) -> Iterator[Row]:
    """Rows as JSON holds them: dates and decimals become text."""
    batches = file.iter_batches(256, list(groups), columns, use_threads=False)
    for row in itertools.chain.from_iterable(batch.to_pylist() for batch in batches):
        yield json.loads(json.dumps(row, default=str))


def _parts(kind: Any) -> set[str]:
    return {part.name for part in kind} if str(kind).startswith("struct") else set()


def _may_hold_audio(kind: Any) -> bool:
    parts = _parts(kind)
    return str(kind).endswith("binary") or "bytes" in parts or {"array", "sampling_rate"} <= parts


def _audio_column(candidates: list[str], path: str, wanted: str | None) -> str | None:
    if wanted is not None:
        return find_column(candidates, wanted, path)
    if len(candidates) > 1 and "audio" not in candidates:
        raise InputError(
            "It is ambiguous which column of {path} holds the audio: {columns}. "
            "Choose one with `column`.",
            path=path,
            columns=" or ".join(candidates),
            option="column",
        )
    return "audio" if "audio" in candidates else next(iter(candidates), None)
