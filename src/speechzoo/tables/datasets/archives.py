"""Files that hold many recordings, which are named as `shard.tar/a.flac` or `train.parquet/7`."""

import dataclasses
import functools
import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from speechzoo.errors import AudioError, MissingExtraError
from speechzoo.messages import Message
from speechzoo.notices import collect_warnings
from speechzoo.tables.datasets.kaldi import no_room_to_index
from speechzoo.tables.datasets.parquet import parquet_items
from speechzoo.tables.datasets.shards import SHARD_SUFFIXES, shard_items
from speechzoo.tables.items import Item
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import is_file

if TYPE_CHECKING:
    import sqlite3

ARCHIVE_SUFFIXES = (*SHARD_SUFFIXES, ".parquet")
_INSIDE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))}))[/\\](.+)")


def archive_items(path: str, options: ListOptions) -> Iterator[Item]:
    """An item for each recording, or an error if there is none."""
    if path.lower().endswith(".parquet"):
        yield from parquet_items(path, options)
        return
    items = shard_items(path, options.column)
    wanted = (
        "audio" if options.column is None else f"audio in members that end in {options.column!r}"
    )
    error = Message("{path} holds no {wanted}.", path=path, wanted=wanted)
    yield next(items, Item(path, error=error))
    yield from items


def items_not_unpacked(
    path: str, options: ListOptions, files: Mapping[str, list[str]]
) -> Iterator[Item]:
    """For an archive that lies beside audio files, which `files` gives by their names."""
    is_parquet = path.lower().endswith(".parquet")
    items = parquet_items(path, options, or_list=False) if is_parquet else shard_items(path, None)
    try:
        for item in items:
            name = Path(str(item.cells.get("audio_path", "")) if is_parquet else item.path).name
            if not any(_is_copy(item, file) for file in files.get(name, ())):
                yield item
    except MissingExtraError as error:
        problem = Message("{path} may hold audio, but {why}", path=path, why=error.message)
        yield Item(path, error=problem)


def _is_copy(item: Item, file: str) -> bool:
    if item.embedded is None or item.error:
        return False
    try:
        with item.embedded.open() as member:
            if member.seek(0, os.SEEK_END) != Path(file).stat().st_size:
                return False
            member.seek(0)
            return member.read() == Path(file).read_bytes()
    except (AudioError, OSError):
        return False


class ArchiveIndex:
    """Finds the recordings that a list names inside archives, as our own results do."""

    def __init__(self, on_open: Callable[[Path], None]) -> None:
        self._on_open = on_open
        self._listed: set[str] = set()

    def locate(self, item: Item) -> Item:
        inside = _INSIDE.fullmatch(item.path)
        if inside is None or item.error or not is_file(archive := inside[1]):
            return item
        member = self._find(archive, f"{archive}/{inside[2]}")
        if member is None:
            error = Message("{path} is not in {archive}.", path=item.path, archive=archive)
            return dataclasses.replace(item, error=error)
        return dataclasses.replace(
            item, path=member.path, error=member.error, embedded=member.embedded
        )

    def close(self) -> None:
        if self._listed:
            self._members.close()

    @functools.cached_property
    def _members(self) -> "sqlite3.Connection":
        """A list may name millions, in any order. With no name, SQLite keeps a temporary file."""
        import sqlite3

        members = sqlite3.connect("")
        members.execute("CREATE TABLE members (path PRIMARY KEY, item)")
        return members

    def _find(self, archive: str, path: str) -> Item | None:
        if archive not in self._listed:
            self._listed.add(archive)
            with collect_warnings():  # They are about other members.
                rows = (
                    (_key(member.path), pickle.dumps(dataclasses.replace(member, cells={})))
                    for member in archive_items(archive, ListOptions())
                )
                try:
                    self._members.executemany("REPLACE INTO members VALUES (?, ?)", rows)
                except self._members.OperationalError as error:
                    raise no_room_to_index(archive, error) from error
            self._on_open(Path(archive))
        query = "SELECT item FROM members WHERE path = ?"
        found = self._members.execute(query, [_key(path)]).fetchone()
        return pickle.loads(found[0]) if found else None


def _key(path: str) -> bytes:
    """On Windows, joining a path to its folder has turned its slashes round."""
    return path.replace("\\", "/").encode(errors="surrogatepass")
