"""List files: which column holds the paths, and where those paths start from."""

import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.notices import warn
from speechzoo.tables.delimited import Row, Table, find_column, key, open_table
from speechzoo.tables.records import clean

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".rf64", ".w64", ".bwf", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".sph", ".nist", ".flac", ".ogg", ".oga", ".opus", ".mp3"),
    *(".m4a", ".m4b", ".mp4", ".aac", ".webm", ".mka", ".wma", ".amr", ".3gp", ".wv"),
)
_NISQA_COLUMNS = ("deg", "filepath_deg")
_PATH_COLUMN = re.compile(
    r"deg|filepath_deg|(audio_?|wav_?)?(file_?path|file_?name|path|file)|audio|wav"
)
_ROWS_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class ListOptions:
    """What the user said about list files."""

    column: str | None = None
    data_dir: Path | None = None
    encoding: str | None = None
    segments: bool = False
    """Whether a row's times choose the stretch to process."""


@dataclass(frozen=True)
class Entry:
    """One row of a list."""

    line: int
    path: str
    """As seen from the current folder; empty if the row names no file."""
    row: Row
    column: str
    delimiter: str | None


def has_audio_suffix(text: object) -> bool:
    return isinstance(text, str) and clean(text).lower().endswith(AUDIO_SUFFIXES)


def read_list(path: str, options: ListOptions) -> Iterator[Entry]:
    """Yield the rows of a CSV, TSV, JSON Lines or plain list of audio files."""

    def is_heading(cell: str) -> bool:
        if options.column is not None:
            return key(cell) == key(options.column)
        return _PATH_COLUMN.fullmatch(key(cell)) is not None

    if options.data_dir is not None and not options.data_dir.is_dir():
        raise InputError(f"The data folder {options.data_dir} is not a folder. Check the path.")
    with open_table(path, options.encoding, is_heading, has_audio_suffix) as table:
        first = list(itertools.islice(table.rows, _ROWS_TO_JUDGE_BY))
        if not first:
            raise InputError(f"{table.name} lists no files. Add some rows to it.")
        column = _path_column(table, [row for _, row in first], options.column)
        _warn_about_segments(table)
        base = options.data_dir
        if base is None:
            cells = [row.get(column) for _, row in first]
            base = _base_folder(path, [clean(cell) for cell in cells if isinstance(cell, str)])
        for line, row in itertools.chain(first, table.rows):
            name = column if column in row else find_column(row, column, table.name) or column
            cell = row.get(name)
            text = "" if cell is None else clean(str(cell))
            yield Entry(line, text and _locate(base, text), row, name, table.delimiter)


def _path_column(table: Table, rows: list[Row], wanted: str | None) -> str:
    columns = ", ".join(table.columns)
    if wanted is not None:
        if column := find_column(table.columns, wanted, table.name):
            return column
        raise InputError(f"{table.name} has no column {wanted!r}. Its columns are: {columns}.")
    audio = [c for c in table.columns if any(has_audio_suffix(row.get(c)) for row in rows)]
    for name in _NISQA_COLUMNS:  # But `deg` may also be an angle.
        column = find_column(table.columns, name, table.name)
        if column and not (audio and all(_is_number(row.get(column)) for row in rows)):
            return column
    named = [c for c in table.columns if _PATH_COLUMN.fullmatch(key(re.sub(r"\.\d+$", "", c)))]
    candidates = [column for column in named if column in audio] or audio or named
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"It is ambiguous which column of {table.name} names the audio: "
            f"{' or '.join(candidates)}. Choose one with --column."
        )
    raise InputError(
        f"No column of {table.name} seems to name audio files. Choose one with --column: {columns}."
    )


def _is_number(cell: object) -> bool:
    return re.fullmatch(r"[\d.,+-]+", str(cell)) is not None


def _warn_about_segments(table: Table) -> None:
    """Such a list, as `detect` writes, would seem to get a result for each of its segments."""
    names = {re.sub(r"_(time|s|sec|seconds|ms)$", "", key(c)): c for c in table.columns}
    for pair in itertools.product(("start", "begin", "offset"), ("end", "stop", "duration")):
        if names.keys() >= set(pair):
            warn(
                f"{table.name} has the columns {' and '.join(names[name] for name in pair)}, but "
                "they only pass through: each row's result is for its whole file."
            )
            return


def _base_folder(list_path: str, entries: list[str]) -> Path:
    """The list's own folder or the current one: whichever holds more of its first entries."""
    beside, here = expand_home(list_path).parent, Path()
    if list_path == "-" or beside.resolve() == here.resolve():
        return here
    found = [
        (Path(_locate(beside, entry)), Path(_locate(here, entry))) for entry in entries if entry
    ]
    found = [(a, b) for a, b in found if a != b]
    for a, b in found:
        if _exists(a) and _exists(b) and not a.samefile(b):
            raise InputError(
                f"The paths in {list_path} are ambiguous: both {a} and ./{b} exist. "
                "Say where they start with --data-dir."
            )
    return here if sum(_exists(b) - _exists(a) for a, b in found) > 0 else beside


def _locate(base: Path, entry: str) -> str:
    """Join an entry to its folder, allowing for another system's separators and accents."""
    spellings = [entry, entry.replace("\\", "/")]
    if not entry.isascii():
        spellings += [unicodedata.normalize(form, spellings[1]) for form in ("NFC", "NFD")]
        if sys.getfilesystemencoding() == "ascii":  # As in the C locale, whose names are bytes.
            spellings = [os.fsdecode(s.encode("utf-8", "replace")) for s in spellings]
    paths = [base / expand_home(spelling) for spelling in dict.fromkeys(spellings)]
    if len(paths) > 1:
        paths = [path for path in paths if _exists(path)] or [base / expand_home(spellings[1])]
    return f".{os.sep}-" if str(paths[0]) == "-" else str(paths[0])


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a name that is too long)
