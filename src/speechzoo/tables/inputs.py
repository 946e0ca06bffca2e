"""The items of a run, from its arguments: files, folders, lists and datasets."""

import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from speechzoo.audio.embedded import close_containers
from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.spool import Spool
from speechzoo.tables.datasets.archives import (
    ARCHIVE_SUFFIXES,
    ArchiveIndex,
    archive_items,
    items_not_unpacked,
)
from speechzoo.tables.datasets.kaldi import is_kaldi, kaldi_files, kaldi_items
from speechzoo.tables.datasets.lhotse import is_lhotse, lhotse_items
from speechzoo.tables.datasets.ljspeech import find_metadata, ljspeech_items
from speechzoo.tables.delimited import Table, look_ahead
from speechzoo.tables.extent import Extents
from speechzoo.tables.folders import FolderScan, holds_audio
from speechzoo.tables.items import Item, is_stream
from speechzoo.tables.list_channels import ListChannels
from speechzoo.tables.list_times import ListTimes
from speechzoo.tables.lists import ListOptions, open_list, read_list
from speechzoo.tables.numerals import ColumnSpelling
from speechzoo.tables.paths import AUDIO_SUFFIXES, below, is_file
from speechzoo.tables.textio import DamagedFileError

_LIST = re.compile(r"\.(csv|tsv|tab|jsonl|ndjson|json|txt|lst|list|scp)(\.gz)?$", re.IGNORECASE)


class Inputs:
    """A fixed sequence of items, of any length.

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
        self._suffixes = tuple(suffixes)
        self._wants_audio = ".wav" in suffixes
        self._skip = skip
        self._times: set[str] = set()
        self._without_root: list[range] = []
        """The places of the items of each list whose paths leave its folder."""
        self._spellings: dict[str, ColumnSpelling] = {}
        self._widths: dict[str, int] = {}
        self._archives = ArchiveIndex(on_open=self.lists.append)
        self._spool: Spool[Item] = Spool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
        self._archives.close()
        close_containers()

    def __iter__(self) -> Iterator[Item]:
        for index, item in enumerate(self._spool):
            cells = {name: self._spellings[name].convert(cell) for name, cell in item.cells.items()}
            has_root = not any(index in places for places in self._without_root)
            relative = item.relative if has_root else None
            is_final = not cells and relative == item.relative
            yield item if is_final else dataclasses.replace(item, cells=cells, relative=relative)

    @property
    def times(self) -> list[str] | None:
        """What the lists' times meant, as `["start,end"]`. None if they cut no item."""
        return sorted(self._times) or None

    @property
    def columns(self) -> dict[str, int]:
        """The columns that pass through, and the length of the longest value in each."""
        return dict(self._widths)

    def add(self, item: Item, delimiter: str | None = None) -> None:
        """Add one item as it is. `delimiter` is that of the text table which its cells are from."""
        try:
            if item.cells and delimiter is None:  # Results in JSON cannot hold a NaN.
                cells = json.loads(json.dumps(item.cells), parse_constant=lambda _: None)
                item = dataclasses.replace(item, cells=cells)
            self._spool.append(item)
        except OSError as error:
            raise InputError(
                f"The list of inputs cannot be kept in {tempfile.gettempdir()}: {error.strerror}. "
                "Make room there, or name another folder in TMPDIR."
            ) from error
        except RecursionError:
            raise InputError(
                "The row for {path} is nested too deeply. Flatten it.", path=item.path
            ) from None
        self.count += 1
        self.longest_path = max(self.longest_path, len(item.path))
        for column, value in item.cells.items():
            if column not in self._widths:
                self._spellings[column], self._widths[column] = ColumnSpelling(), 0
            self._spellings[column].see(value, delimiter)
            self._widths[column] = max(self._widths[column], len(str(value)))

    def add_arguments(self, arguments: Sequence[str], options: ListOptions) -> None:
        """Add audio files, folders, lists and datasets, telling them by their extension."""
        for argument in arguments:
            path = expand_home(argument)
            if argument and os.path.isdir(path):  # noqa: PTH112 (never raises)
                self.add_folder(path, options)
            elif argument.lower().endswith((".xlsx", ".xls", ".ods")):
                raise InputError("{path} is a spreadsheet. Save it as CSV.", path=argument)
            elif self._is_list(path):
                self.add_list(argument, options)
            else:
                self.has_streams |= is_stream(argument)
                name = str(path) if argument.startswith("~") else argument
                self.add(self._archives.locate(Item(name, track=options.track)))

    def add_folder(self, folder: Path, options: ListOptions) -> None:
        """Add a Kaldi data folder; else the folder's audio files, and those in its archives."""
        self.only_files = False
        if self._wants_audio and is_file(folder / "wav.scp"):
            self.add_list(str(folder / "wav.scp"), options)
            return
        before, archives = self.count, []
        suffixes = self._suffixes + (ARCHIVE_SUFFIXES if self._wants_audio else ())
        for item in FolderScan(folder, suffixes, self._skip):
            if item.error is None and item.path.lower().endswith(ARCHIVE_SUFFIXES):
                archives.append(item.path)
            else:
                self.add(dataclasses.replace(item, track=options.track))
        if archives:
            self._add_archives(archives, folder, options, has_files=self.count > before)
        if self.count == before:
            audio = "audio files (.wav, .flac, .mp3 and the like)"
            raise InputError(
                "{path} holds no {kind}. Others can be named one by one, or in a list.",
                path=folder,
                kind=audio if self._wants_audio else f"files to read ({', '.join(suffixes)})",
            )

    def add_list(self, path: str, options: ListOptions, *, keep_column: bool = False) -> None:
        """Add a list's or a dataset's items. With `keep_column`, its paths pass through as well."""
        self.only_files = False
        file = expand_home(path)
        self.lists.append(file)
        try:
            if is_kaldi(file):
                self.lists += kaldi_files(file)
                self._add_all(_on_track(kaldi_items(file, options), options))
            elif file.name.lower().endswith(ARCHIVE_SUFFIXES):
                self._add_rows(archive_items(str(file), options), path, options)
            elif metadata := find_metadata(path, options):
                self._add_rows(ljspeech_items(metadata, options.encoding), path, options)
            else:
                with open_list(path, options) as table:
                    self._add_table(table, path, options, keep_column=keep_column)
        except DamagedFileError as error:
            self.add(Item(path, error=error.message))

    def _add_table(
        self, table: Table, path: str, options: ListOptions, *, keep_column: bool
    ) -> None:
        if is_lhotse(table):
            self._add_all(_on_track(lhotse_items(table, path, options), options))
            return
        column, items = read_list(table, path, options, keep_column=keep_column)
        located = map(self._archives.locate, items)
        self._add_rows(located, table.name, options, column, table.delimiter)

    def _add_archives(
        self, archives: list[str], folder: Path, options: ListOptions, *, has_files: bool
    ) -> None:
        """Add the recordings in a folder's archives, but not those that it also holds unpacked."""
        files: dict[str, list[str]] = {}
        for item in self._spool if has_files else ():
            files.setdefault(Path(item.path).name, []).append(item.path)
        for archive in archives:
            self.lists.append(Path(archive))
            if has_files:
                items = items_not_unpacked(archive, options, files)
            else:
                items = archive_items(archive, options)
            rooted = (
                dataclasses.replace(i, relative=below(folder, i.path or archive)) for i in items
            )
            self._add_rows(rooted, archive, options)

    def _add_rows(
        self,
        items: Iterable[Item],
        name: str,
        options: ListOptions,
        path_column: str = "",
        delimiter: str | None = None,
    ) -> None:
        """Add items whose cells may choose a stretch and a channel."""
        first, rows = look_ahead(_on_track(items, options))
        extents = Extents()
        if self._wants_audio and options.channel_column:
            rows = map(ListChannels(name, first, extents).apply, rows)
        if self._wants_audio and options.segments is not False:
            times = ListTimes(name, first, options, extents, self._times, path_column)
            rows = map(times.apply, rows)
        self._add_all(rows, delimiter)
        close_containers()  # The run reads them from their start.

    def _add_all(self, items: Iterable[Item], delimiter: str | None = None) -> None:
        first, leaves_its_root = self.count, False
        for item in items:
            self.add(item, delimiter)
            leaves_its_root |= item.error is None and item.relative is None
        if leaves_its_root:
            self._without_root.append(range(first, self.count))

    def _is_list(self, path: Path) -> bool:
        name = path.name.lower()
        if name.endswith(self._suffixes):
            return False
        is_dataset = name.endswith(ARCHIVE_SUFFIXES) or is_kaldi(path)
        return is_dataset or (_LIST.search(name) is not None and not holds_audio(path))


def is_table(path: str) -> bool:
    """Whether this is named as a CSV, JSON or text table is."""
    is_script = path.lower().endswith((".scp", ".scp.gz"))
    return _LIST.search(path) is not None and not is_script and not expand_home(path).is_dir()


def is_dataset(path: str) -> bool:
    """Whether this is a folder, a shard or a parquet file."""
    return path.lower().endswith(ARCHIVE_SUFFIXES) or expand_home(path).is_dir()


def _on_track(items: Iterable[Item], options: ListOptions) -> Iterator[Item]:
    if options.track is None:
        return iter(items)
    return (dataclasses.replace(item, track=options.track) for item in items)
