"""The files of a run, from arguments, folders and lists."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.tables.items import Item, Numeral, is_stream
from speechzoo.tables.lists import AUDIO_SUFFIXES, ListOptions, read_list

__all__ = ["Inputs", "Item", "Numeral"]

_LIST_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".txt", ".lst", ".list")
_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_AUDIO_MAGIC = re.compile(
    rb"(RIFF|RF64)....WAVE|FORM....AIF|fLaC[\0\x80]|OggS\0|ID3[\2-\4]|NIST_1A\n", re.DOTALL
)
# Not "007", nor a long ID: they would not survive as numbers.
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d?)?", re.ASCII)


class _Spelling:
    """Watches a column's values to learn whether they are numbers, and with which decimal mark."""

    def __init__(self) -> None:
        self._possible = True
        self._comma = self._point = self._surely_decimal = False

    def see(self, value: Any, delimiter: str | None) -> None:
        if value == "" or not self._possible:
            return
        # Where commas part the cells, "1,2" is as likely a pair of numbers as one.
        if delimiter is None or delimiter in value or not _NUMBER.fullmatch(value):
            self._possible = False
        elif "," in value:  # "1,234" alone could be a thousand, and stays text.
            self._comma = True
            self._surely_decimal |= not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", value)
        else:  # Beside "2,5", "1.234" could be a thousand too.
            self._point |= re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", value) is not None

    def convert(self, value: Any) -> Any:
        if not self._possible or (self._comma and (self._point or not self._surely_decimal)):
            return value
        return Numeral(value.replace(",", ".")) if value else None


class Inputs:
    """A fixed sequence of items, kept on disk so that a million cost no more memory than ten.

    Everything is listed, and so every list is checked, before the first file is processed.

    Args:
        suffixes: The extensions that a folder scan takes. A file with one of them is no list.
        skip: A folder that scans leave out, such as the one that the run writes to.
    """

    def __init__(self, suffixes: Sequence[str] = AUDIO_SUFFIXES, skip: Path | None = None) -> None:
        self._suffixes = tuple(suffixes)
        self._skip = skip
        self.count = 0
        self.longest_path = 0
        self.lists: list[Path] = []
        self.has_streams = False
        """Whether some input is a pipe, which only this process can read."""
        self.only_files = True
        """Whether every item was named outright, not found in a folder or a list."""
        self._columns: dict[str, _Spelling] = {}
        self._widths: dict[str, int] = {}
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __iter__(self) -> Iterator[Item]:
        position = 0
        for _ in range(self.count):
            self._spool.seek(position)
            line = self._spool.readline()
            position += len(line)
            path, cells, error = json.loads(line)
            cells = {name: self._columns[name].convert(value) for name, value in cells.items()}
            yield Item(path, cells, error)

    @property
    def columns(self) -> dict[str, int]:
        """The columns that pass through, and the length of the longest value in each."""
        return dict(self._widths)

    def add(self, item: Item, delimiter: str | None = None) -> None:
        self.count += 1
        self.longest_path = max(self.longest_path, len(item.path))
        for name, value in item.cells.items():
            if name not in self._columns:
                self._columns[name], self._widths[name] = _Spelling(), 0
            self._columns[name].see(value, delimiter)
            self._widths[name] = max(self._widths[name], len(str(value)))
        self._spool.write(json.dumps([item.path, item.cells, item.error]).encode() + b"\n")

    def add_arguments(self, arguments: Sequence[str], options: ListOptions) -> None:
        """Add audio files, folders and lists, telling lists by their extension."""
        for argument in arguments:
            path = expand_home(argument)
            if os.path.isdir(path) and argument:  # noqa: PTH112 (never raises)
                self.add_folder(path)
            elif argument.lower().endswith(self._suffixes) and not is_stream(argument):
                self.add(Item(str(path) if argument.startswith("~") else argument))
            elif argument.lower().endswith(_LIST_SUFFIXES) and not _holds_audio(path):
                self.add_list(argument, options)
            elif argument.lower().endswith((".xlsx", ".xls", ".ods")):
                raise InputError(f"{argument} is a spreadsheet. Save it as CSV.")
            else:
                self.has_streams |= is_stream(argument)
                self.add(Item(str(path) if argument.startswith("~") else argument))

    def add_folder(self, folder: Path) -> None:
        self.only_files = False
        before = self.count
        skipped = [self._skip.stat()] if self._skip and self._skip.is_dir() else []
        closed = {(s.st_dev, s.st_ino) for s in skipped if not os.path.samestat(s, folder.stat())}
        for item in _walk(str(folder), self._suffixes, frozenset(closed)):
            self.add(item)
        if self.count == before:
            raise InputError(
                f"{folder} holds no audio files (.wav, .flac, .mp3, .ogg and the like). "
                "Files with other extensions can be named one by one, or in a list."
            )

    def add_list(self, path: str, options: ListOptions, *, keep_column: bool = False) -> None:
        """Add a list's rows. With `keep_column`, the column of paths passes through as well."""
        self.only_files = False
        self.lists.append(expand_home(path))
        for entry in read_list(path, options):
            cells = {k: v for k, v in entry.row.items() if keep_column or k != entry.column}
            error = None if entry.path else f"{path}, line {entry.line} names no file."
            self.add(Item(entry.path, cells, error), entry.delimiter)


def _holds_audio(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _AUDIO_MAGIC.match(file.read(12)) is not None


def _walk(
    folder: str, suffixes: tuple[str, ...], ancestors: frozenset[tuple[int, int]]
) -> Iterable[Item]:
    """Audio files in order of name, depth first. Links are followed, but never in a circle."""
    try:
        status = Path(folder).stat()
        identity = (status.st_dev, status.st_ino)
        if identity in ancestors:
            return
        with os.scandir(folder) as entries:
            names = sorted(
                (entry.name, is_folder)
                for entry in entries
                if not entry.name.startswith(".") and entry.name not in _CLUTTER
                if (is_folder := entry.is_dir()) or entry.name.lower().endswith(suffixes)
            )
    except OSError as error:
        yield Item(folder, error=f"The folder {folder} cannot be listed: {error.strerror}.")
        return
    for name, is_folder in names:
        path = name if folder == "." else folder.rstrip(os.sep) + os.sep + name
        if is_folder:
            yield from _walk(path, suffixes, ancestors | {identity})
        else:
            yield Item(path)
