"""The items of a run, from its arguments: files, folders, lists and datasets."""

import dataclasses
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.notices import collect_warnings, warn
from speechzoo.spool import Spool
from speechzoo.tables.datasets.kaldi import kaldi_files, kaldi_items
from speechzoo.tables.datasets.lhotse import is_lhotse, lhotse_items
from speechzoo.tables.datasets.ljspeech import find_metadata, ljspeech_items
from speechzoo.tables.datasets.parquet import parquet_items
from speechzoo.tables.datasets.shards import SHARD_SUFFIXES, shard_items
from speechzoo.tables.delimited import Table
from speechzoo.tables.folders import FolderScan, holds_audio
from speechzoo.tables.items import Item, Numeral, is_stream
from speechzoo.tables.lists import ListOptions, list_items, open_list
from speechzoo.tables.numerals import ColumnSpelling
from speechzoo.tables.paths import AUDIO_SUFFIXES, below, is_file
from speechzoo.tables.textio import DamagedFileError
from speechzoo.tables.times import Segmenter

__all__ = ["Inputs", "Item", "Numeral", "is_dataset", "is_table"]

_LIST = re.compile(r"\.(csv|tsv|tab|jsonl|ndjson|json|txt|lst|list|scp)(\.gz)?$", re.IGNORECASE)
_CONTAINER_SUFFIXES = (*SHARD_SUFFIXES, ".parquet")
_INSIDE_CONTAINER = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, _CONTAINER_SUFFIXES))}))/.+")
_MOST_REMEMBERED_MEMBERS = 100_000


class Inputs:
    """A fixed sequence of items, kept on disk so that a million cost no more memory than ten.

    Everything is listed, and so every list is checked, before the first file is processed.

    Args:
        suffixes: The extensions that a folder scan takes. A file with one of them is no list.
        skip: A folder that scans leave out, such as the one that the run writes to.
    """

    def __init__(self, suffixes: Sequence[str] = AUDIO_SUFFIXES, skip: Path | None = None) -> None:
        self.count = 0
        self.longest_path = 0
        self.lists: list[Path] = []
        """Every list, shard and other file of a dataset that was read."""
        self.has_streams = False
        """Whether some input is a pipe, which only this process can read."""
        self.only_files = True
        """Whether every item was named outright, not found in a folder or a list."""
        self._times: set[str] = set()
        self._without_root: list[range] = []
        self._suffixes = tuple(suffixes)
        self._wants_audio = ".wav" in suffixes
        self._skip = skip
        self._spellings: dict[str, ColumnSpelling] = {}
        self._widths: dict[str, int] = {}
        self._members: dict[str, dict[str, Item]] = {}
        self._items: Spool[Item] = Spool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._items.close()

    def __iter__(self) -> Iterator[Item]:
        for index, item in enumerate(self._items):
            cells = {column: self._spellings[column].convert(v) for column, v in item.cells.items()}
            has_root = not any(index in items for items in self._without_root)
            yield dataclasses.replace(
                item, cells=cells, relative=item.relative if has_root else None
            )

    @property
    def times(self) -> list[str] | None:
        """What the lists' times meant, as `["start,end"]`. None if they cut no item."""
        return sorted(self._times) or None

    @property
    def columns(self) -> dict[str, int]:
        """The columns that pass through, and the length of the longest value in each."""
        return dict(self._widths)

    def add(self, item: Item, delimiter: str | None = None) -> None:
        """Add one item. `delimiter` is that of the text table which its cells come from."""
        self.count += 1
        self.longest_path = max(self.longest_path, len(item.path))
        for column, value in item.cells.items():
            if column not in self._widths:
                self._spellings[column], self._widths[column] = ColumnSpelling(), 0
            self._spellings[column].see(value, delimiter)
            self._widths[column] = max(self._widths[column], len(str(value)))
        try:
            self._items.append(item)
        except OSError as error:
            raise InputError(
                f"The list of inputs cannot be kept in {tempfile.gettempdir()}: {error.strerror}. "
                "Make room there, or name another folder in TMPDIR."
            ) from error

    def add_arguments(self, arguments: Sequence[str], options: ListOptions) -> None:
        """Add audio files, folders, lists and datasets, telling them by their extension."""
        for argument in arguments:
            path, name = expand_home(argument), argument.lower()
            if argument and os.path.isdir(path):  # noqa: PTH112 (never raises)
                self.add_folder(path, options)
            elif name.endswith((".xlsx", ".xls", ".ods")):
                raise InputError(f"{argument} is a spreadsheet. Save it as CSV.")
            elif self._is_list(path):
                self.add_list(argument, options)
            else:
                self.has_streams |= is_stream(argument)
                item = Item(str(path) if argument.startswith("~") else argument)
                self._extend([self._found_in_container(item)], options)

    def add_folder(self, folder: Path, options: ListOptions | None = None) -> None:
        """Add a Kaldi data folder; else the folder's audio files; else its shards."""
        self.only_files = False
        options = options or ListOptions()
        if self._wants_audio and is_file(folder / "wav.scp"):
            self.add_list(str(folder / "wav.scp"), options)
            return
        before, containers = self.count, []
        suffixes = self._suffixes + (_CONTAINER_SUFFIXES if self._wants_audio else ())
        for item in FolderScan(folder, suffixes, self._skip):
            if item.error is None and item.path.lower().endswith(_CONTAINER_SUFFIXES):
                containers.append(item.path)
            else:
                self._extend([item], options)
        if self.count == before:
            for container in containers:
                self.lists.append(Path(container))
                found = _container_items(container, options)
                rooted = (
                    dataclasses.replace(i, relative=below(folder, i.path or container))
                    for i in found
                )
                self._extend(rooted, options)
        elif containers:  # The audio was probably unpacked from them.
            warn(
                f"{folder} holds audio files, so its {len(containers):,} tar or parquet file(s), "
                f"such as {containers[0]}, are left out. Name them to have them read."
            )
        if self.count == before:
            kind = "audio files" if self._wants_audio else "files to read"
            usual = ".wav, .flac, .mp3 and the like" if self._wants_audio else ", ".join(suffixes)
            raise InputError(
                f"{folder} holds no {kind} ({usual}). Others can be named one by one, or in a list."
            )

    def add_list(self, path: str, options: ListOptions, *, keep_column: bool = False) -> None:
        """Add a list's or a dataset's items. With `keep_column`, its paths pass through as well."""
        self.only_files = False
        file = expand_home(path)
        self.lists.append(file)
        try:
            if file.name.lower().endswith(".scp") or _is_kaldi_segments(file):
                script = file.with_name("wav.scp") if file.name == "segments" else file
                self.lists += kaldi_files(script)
                self._extend(kaldi_items(script, options), options)
            elif file.name.lower().endswith(_CONTAINER_SUFFIXES):
                self._extend(_container_items(str(file), options), options)
            elif metadata := find_metadata(path, options):
                self._extend(ljspeech_items(metadata, options.encoding), options)
            else:
                with open_list(path, options) as table:
                    self.add_table(table, path, options, keep_column=keep_column)
        except DamagedFileError as error:
            self.add(Item(path, error=str(error)))

    def add_table(
        self, table: Table, path: str, options: ListOptions, *, keep_column: bool = False
    ) -> None:
        """Add the rows of a list that is open already."""
        if is_lhotse(table):
            self._extend(lhotse_items(table, path, options), options)
            return
        items = list_items(table, path, options, keep_column=keep_column)
        self._extend(map(self._found_in_container, items), options, table.delimiter)

    def _extend(
        self, items: Iterable[Item], options: ListOptions, delimiter: str | None = None
    ) -> None:
        first, roots = self.count, set()
        for item in items:
            self.add(dataclasses.replace(item, track=options.track), delimiter)
            if item.error is None:
                roots.add(item.relative is not None)
        if len(roots) > 1:
            self._without_root.append(range(first, self.count))

    def _is_list(self, path: Path) -> bool:
        name = path.name.lower()
        if name.endswith(self._suffixes):
            return False
        is_dataset = name.endswith(_CONTAINER_SUFFIXES) or _is_kaldi_segments(path)
        return is_dataset or (_LIST.search(name) is not None and not holds_audio(path))

    def _found_in_container(self, item: Item) -> Item:
        """Results name a recording in a shard as `shard.tar/a.flac`, and may be a list in turn."""
        inside = _INSIDE_CONTAINER.fullmatch(item.path)
        if inside is None or item.error or not is_file(container := inside[1]):
            return item
        if container not in self._members:
            if sum(map(len, self._members.values())) > _MOST_REMEMBERED_MEMBERS:
                self._members.clear()
            with collect_warnings():  # They are about other members.
                found = _container_items(container, ListOptions())
                self._members[container] = {m.path: dataclasses.replace(m, cells={}) for m in found}
            self.lists.append(Path(container))
        member = self._members[container].get(item.path)
        if member is None:
            return dataclasses.replace(item, error=f"{item.path} is not in {container}.")
        return dataclasses.replace(item, error=member.error, embedded=member.embedded)


def is_table(path: str) -> bool:
    """Whether this is named as a CSV, JSON or text table is."""
    is_kaldi = path.lower().endswith((".scp", ".scp.gz"))
    return _LIST.search(path) is not None and not is_kaldi and not expand_home(path).is_dir()


def is_dataset(path: str) -> bool:
    """Whether this is a folder, a shard or a parquet file."""
    return path.lower().endswith(_CONTAINER_SUFFIXES) or expand_home(path).is_dir()


def _is_kaldi_segments(path: Path) -> bool:
    return path.name == "segments" and is_file(path.with_name("wav.scp"))


def _container_items(path: str, options: ListOptions) -> Iterator[Item]:
    is_parquet = path.lower().endswith(".parquet")
    segmenter = Segmenter(path, enabled=bool(options.segments))
    for item in parquet_items(path, options) if is_parquet else shard_items(path, options.column):
        yield item if item.embedded is None else segmenter.apply(item, item.path)
