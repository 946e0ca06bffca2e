"""Lhotse's manifests of cuts and of recordings, which are JSON Lines."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.records import Json, Record, read_record
from speechzoo.tables.cells import at_line
from speechzoo.tables.delimited import Damage, Table, look_ahead
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import below, choose_base, locate, possible_bases

_PLAIN_CUTS = ("MonoCut", "MultiCut", "Cut")
_SAVE_FIRST = "Write it to a file first, with Lhotse's save_audios."
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class _LhotseSource(Record, frozen=True):
    type: str
    channels: list[int]
    source: Any = None


class _LhotseRecording(Record, frozen=True):
    sources: list[_LhotseSource]
    sampling_rate: Annotated[int, msgspec.Meta(gt=0, le=10**9)]
    transforms: list[Json] | None = None


class _Supervision(Record, frozen=True):
    start: float = 0.0
    text: str | None = None
    speaker: str | int | None = None
    language: str | None = None
    gender: str | None = None


class _Cut(Record, frozen=True):
    start: _Seconds
    duration: _Seconds
    channel: int | list[int]
    recording: _LhotseRecording | None = None
    supervisions: tuple[_Supervision, ...] = ()
    custom: Json | None = None


def is_lhotse(table: Table) -> bool:
    columns = set(table.columns) if table.delimiter is None else set()
    is_cuts = {"id", "type"} <= columns and bool(
        columns & {"supervisions", "tracks", "num_samples"}
    )
    return is_cuts or {"id", "sources", "sampling_rate"} <= columns


def lhotse_items(table: Table, path: str, options: ListOptions) -> Iterator[Item]:
    first, entries = look_ahead(table.entries)
    paths = []
    for _, row in first:
        with contextlib.suppress(InputError, msgspec.ValidationError):
            paths += [] if isinstance(row, Damage) else [_item(row, Path()).path]
    base = choose_base(path, possible_bases(path, options.data_dir), paths)
    for line, row in entries:
        if isinstance(row, Damage):
            yield Item("", error=row.message)
            continue
        name = str(row.get("id", ""))
        try:
            yield _item(row, base)
        except InputError as error:
            problem = Message(
                "{path}, line {line}: {name} {why}",
                path=table.name,
                line=line,
                name=name,
                why=error.message,
            )
            yield Item("", {"id": name}, problem, name)
        except msgspec.ValidationError as error:
            yield Item("", {"id": name}, at_line(table.name, line, f"is damaged: {error}"), name)


def _item(row: Row, base: Path) -> Item:
    name = str(row.get("id", ""))
    if "sources" in row:
        path, _ = _file(read_record(row, _LhotseRecording), None, base)
        return Item(
            path, {"id": name, "duration": row.get("duration")}, id=name, relative=below(base, path)
        )
    if row.get("type", "Cut") not in _PLAIN_CUTS:
        raise InputError(f"is a {row['type']}, which only Lhotse can make. {_SAVE_FIRST}")
    cut = read_record(row, _Cut)
    if cut.recording is None:
        raise InputError("has no recording. Use the manifest from before its audio was dropped.")
    wanted = [cut.channel] if isinstance(cut.channel, int) else cut.channel
    path, channels = _file(cut.recording, wanted, base)
    # Lhotse rounds the start and the duration to samples, each on its own and halves upwards.
    rate = cut.recording.sampling_rate
    first, count = (math.floor(round(time * rate, 8) + 0.5) for time in (cut.start, cut.duration))
    start, end = round(first / rate, 9), round((first + count) / rate, 9)
    cells = {"id": name, "start": start, "end": end, **_annotations(cut)}
    return Item(
        path, cells, id=name, start=start, end=end, channels=channels, relative=below(base, path)
    )


def _file(
    recording: _LhotseRecording, wanted: list[int] | None, base: Path
) -> tuple[str, tuple[int, ...] | None]:
    """The one file that has the wanted channels, and their places in it unless it has no others."""
    if recording.transforms:
        names = ", ".join(str(transform.get("name")) for transform in recording.transforms)
        raise InputError(f"has transforms ({names}), which only Lhotse can apply. {_SAVE_FIRST}")
    wanted = wanted or [channel for source in recording.sources for channel in source.channels]
    source = next((s for s in recording.sources if set(wanted) <= set(s.channels)), None)
    if source is None:
        raise InputError(f"has no single file with channels {wanted}. Make a cut of each channel.")
    if source.type == "command":
        raise InputError(f"is a command, and commands are never run. {_SAVE_FIRST}")
    if source.type != "file" or not isinstance(source.source, str) or not source.source:
        raise InputError(f"has a source of type {source.type!r}, and no file. {_SAVE_FIRST}")
    places = tuple(source.channels.index(channel) for channel in wanted)
    is_whole = wanted == source.channels and len(wanted) > 1
    return locate(base, source.source), None if is_whole else places


def _annotations(cut: _Cut) -> Row:
    """What the supervisions say, in order of time, and the cut's own plain values."""
    supervisions = sorted(cut.supervisions, key=lambda supervision: supervision.start)
    cells: Row = {}
    for column in ("text", "speaker", "language", "gender"):
        stated = (getattr(each, column) for each in supervisions)
        values = [str(value) for value in stated if value is not None]
        if values:
            cells[column] = " ".join(values if column == "text" else dict.fromkeys(values))
    for column, value in (cut.custom or {}).items():
        if not isinstance(value, dict) and column not in ("id", "start", "end"):
            cells.setdefault(column, value)
    return cells
