"""Tar shards as WebDataset writes them: `KEY.flac`, `KEY.txt` and `KEY.json` make one sample."""

import contextlib
import io
import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from speechzoo.audio.compressed import ARCHIVE_ERRORS, open_archive
from speechzoo.audio.embedded import MAX_EMBEDDED_BYTES, ArchiveMember, too_large
from speechzoo.errors import InputError, first_line
from speechzoo.messages import Message
from speechzoo.notices import warn
from speechzoo.spool import Spool
from speechzoo.tables.items import Item, Row
from speechzoo.tables.paths import has_audio_suffix

SHARD_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2")
MAX_TEXT_BYTES = 16_000_000
_TEXT_SUFFIXES = ("txt", "text", "transcript", "cls", "lab", "json")
_MEMBER = re.compile(r"(?P<key>(?:.*/)?[^./]+)\.(?P<field>[^/]*)", re.DOTALL)
_MOST_PADDING_BLOCKS = 1 << 15


@dataclass
class _Sample:
    key: str
    audio: list[tarfile.TarInfo] = field(default_factory=list)
    cells: Row = field(default_factory=dict)
    error: Message | None = None


def shard_items(path: str, column: str | None) -> Iterator[Item]:
    """An item for each audio member or, with `column`, for those that end as it does."""
    shard, damage = _Shard(path, column), None
    with contextlib.closing(shard.items):
        try:
            with open_archive(path) as file:
                shard.read(file)
        except (*ARCHIVE_ERRORS, tarfile.TarError, ValueError, RecursionError) as error:
            damage = Message(
                "{path} cannot be read{after}: {why}. Check or copy it again.",
                path=path,
                after=f" after {shard.last_name}" if shard.last_name else "",
                why=getattr(error, "strerror", None) or first_line(error),
            )
        shard.finish_sample()
        without_audio, has_audio = set(shard.strays), False
        for item in shard.items:  # tar stores a folder's files in any order.
            stray = shard.strays.get(item.id or "", _Sample(""))
            without_audio.discard(stray.key)
            has_audio = True
            yield replace(item, cells=item.cells | stray.cells, error=item.error or stray.error)
    if damage:
        yield Item(path, error=damage)
    elif without_audio and has_audio:
        warn(
            "{path}: {count:,} sample(s) have no audio, and are left out.",
            path=path,
            count=len(without_audio),
        )


class _Shard:
    def __init__(self, path: str, column: str | None) -> None:
        self.items: Spool[Item] = Spool()
        self.strays: dict[str, _Sample] = {}
        """The members that lie apart from their sample's audio, or have none."""
        self.last_name = ""
        self._path = path
        self._container = str(Path(path).absolute())
        self._column = column and "." + column.lower().lstrip(".")
        self._is_compressed = False
        self._sample = _Sample("")

    def read(self, file: IO[bytes]) -> None:
        self._is_compressed = not isinstance(file, io.BufferedReader)
        for member in _members(file):
            name = member.name.removeprefix("./")
            parts = _MEMBER.fullmatch(name)
            if parts is None or member.isdir() or "__MACOSX/" in name:  # Such as `._a.wav`.
                parts = None
            elif parts["key"] != self._sample.key:
                self.finish_sample()
                self._sample = _Sample(parts["key"])
            if self._is_compressed and member.size > MAX_EMBEDDED_BYTES:  # Skipping it takes long.
                raise InputError(f"{name} has {member.size:,} bytes, over the limit of 1 GB")
            if parts is not None:
                self._add(member, parts["field"], file)
            self.last_name = name

    def _add(self, member: tarfile.TarInfo, name: str, file: IO[bytes]) -> None:
        ending = f".{name.lower()}"
        if self._column is None:
            is_audio = has_audio_suffix(ending) or ending == ".audio"
        else:
            is_audio = ending.endswith(self._column) or ending.startswith(f"{self._column}.")
        if is_audio and not ending.endswith(_TEXT_SUFFIXES):
            self._sample.audio.append(member)
        elif member.isfile() and ending.rpartition(".")[2] in _TEXT_SUFFIXES:
            where = f"{self._path}/{member.name}"
            if member.size > MAX_TEXT_BYTES:
                self._sample.error = Message(
                    "{path} is over the limit of 16 MB for a sample's text.", path=where
                )
                return
            file.seek(member.offset_data)
            try:
                self._sample.cells |= _cells(name, file.read(member.size))
            except (ValueError, RecursionError) as error:
                self._sample.error = Message(
                    "{path} is damaged: {why}.", path=where, why=first_line(error)
                )

    def finish_sample(self) -> None:
        sample, self._sample = self._sample, _Sample("")
        if sample.key and not sample.audio:
            stray = self.strays.setdefault(sample.key, sample)
            stray.cells |= sample.cells
            stray.error = stray.error or sample.error
        for member in sample.audio:
            name = member.name.removeprefix("./")
            path, error = f"{self._path}/{name}", sample.error
            if not member.isfile() or member.issparse():
                error = Message(
                    "{path} is a link or a sparse file. Put the whole file in the shard.", path=path
                )
            elif member.size > MAX_EMBEDDED_BYTES:
                error = too_large(path, member.size)
            place = (member.size, member.offset_data, self._is_compressed)
            source = ArchiveMember(self._container, name, *place)
            cells = {"id": sample.key} | sample.cells
            self.items.append(Item(path, cells, error, sample.key, embedded=source))


def _cells(name: str, data: bytes) -> Row:
    text = data.decode("utf-8-sig").strip()
    if not name.lower().endswith("json"):
        return {"text" if name == "txt" else name: text}
    value = json.loads(text)
    return value if isinstance(value, dict) else {name: value}


class _Headers:
    """The file as `tarfile` sees it, which would read a header of any stated size into memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell = file.seek, file.tell
        self.last_block = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_TEXT_BYTES:
            raise tarfile.ReadError("a header is over the limit of 16 MB")
        self.last_block = self._file.read(size)
        return self.last_block


def _members(file: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    """Every member, also of shards that were joined with `cat`.

    `tarfile` takes a damaged or missing header for the end of the archive, and says nothing.
    """
    headers = _Headers(file)
    while True:
        with tarfile.TarFile(fileobj=headers) as archive:  # type: ignore[arg-type]
            while (member := archive.next()) is not None:
                archive.members.clear()  # type: ignore[attr-defined]
                yield member
        if headers.last_block != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is truncated or damaged there")
        for _ in range(_MOST_PADDING_BLOCKS):
            if any(block := file.read(tarfile.BLOCKSIZE)):
                break
            if not block:
                return
        else:
            raise tarfile.ReadError("it goes on with zeros, as an unfinished download does")
        file.seek(-len(block), io.SEEK_CUR)
