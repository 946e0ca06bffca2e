"""A Kaldi data folder: `wav.scp`, and `segments`, `text` and `utt2spk` where they are there.

The files are joined in a temporary database, so that memory does not grow with their length.
"""

import contextlib
import dataclasses
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from speechzoo.audio.embedded import MAX_EMBEDDED_BYTES, ArchiveMember, too_large
from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.cells import clean, read_lines, unquote
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import choose_base, is_file, listed, locate, possible_bases
from speechzoo.tables.textio import open_text

if TYPE_CHECKING:
    import sqlite3

_COLUMN_FILES = {"text": "text", "utt2spk": "speaker"}
_ARCHIVE_OFFSET = re.compile(r"(.+):(\d{1,18})")


def kaldi_files(script: Path) -> list[Path]:
    """The files that are read. The others in a folder describe `wav.scp` alone."""
    names = ("segments", *_COLUMN_FILES) if script.name.lower() == "wav.scp" else ()
    return [script, *(file for name in names if is_file(file := script.with_name(name)))]


def kaldi_items(script: Path, options: ListOptions) -> Iterator[Item]:
    """An item for each segment or, without `segments`, for each recording."""
    import sqlite3

    with contextlib.closing(sqlite3.connect("")) as database:
        try:
            folder = _DataFolder(script, options, database)
            yield from folder.segments() if "segments" in folder.files else folder.recordings()
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{script} cannot be indexed in a temporary file: {error}. Name a folder that has "
                "room in TMPDIR."
            ) from error


class _DataFolder:
    def __init__(self, script: Path, options: ListOptions, database: "sqlite3.Connection") -> None:
        self.files = {file.name: file for file in kaldi_files(script)}
        self._script = script
        self._encoding = options.encoding
        self._database = database
        database.execute("CREATE TABLE entries (file, id, value, line, used DEFAULT 0)")
        for name, file in self.files.items():
            rows = ((name, *entry) for entry in self._read(file))
            database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, 0)", rows)
        database.execute("CREATE INDEX by_id ON entries (file, id)")
        first = [value for _, value, _ in itertools.islice(self._entries(script.name), 200)]
        if not first:
            raise InputError(f"{script} lists no recordings. Add some lines to it.")
        bases = possible_bases(str(script), options.data_dir)
        if options.data_dir is None:  # Recipes run two folders above, as in data/train/wav.scp.
            bases += [script.parent / "..", script.parent / "../.."]
        paths = [unquote(re.sub(r":\d+$", "", value)) for value in first]
        self._base = choose_base(str(script), bases, paths)

    def recordings(self) -> Iterator[Item]:
        for name, value, line in self._entries(self._script.name):
            yield self._described(self._recording(name, value, line), name, {})

    def segments(self) -> Iterator[Item]:
        if next(self._entries("segments"), None) is None:
            raise InputError(f"{self.files['segments']} is empty. Delete it to take whole files.")
        for name, value, line in self._entries("segments"):
            try:
                yield self._segment(name, value.split())
            except InputError as error:
                problem = f"{self.files['segments']}, line {line}: {error}"
                yield self._described(Item("", error=problem), name, {})
        unused = "SELECT COUNT(*), MIN(id) FROM entries WHERE file = ? AND NOT used"
        count, example = self._database.execute(unused, [self._script.name]).fetchone()
        if count:
            warn(f"{self._script}: {count:,} recording(s), such as {example}, have no segment.")

    def _segment(self, name: str, fields: list[str]) -> Item:
        try:
            recording, start_text, end_text, *channel = fields
            start, end = (float(text.replace(",", ".")) for text in (start_text, end_text))
            channels = tuple(map(int, channel)) or None
        except ValueError:
            raise InputError("a segment is written as: id recording start end.") from None
        if len(channel) > 1 or not (
            0 <= start < math.inf and (start < end < math.inf or end == -1)
        ):
            raise InputError(f"{' '.join(fields[1:])} is not a start and a later end, in seconds.")
        found = self._find(self._script.name, recording)
        if len(found) != 1:
            raise InputError(
                f"{self._script} has {len(found)} lines for {recording}. It needs one."
            )
        mark = "UPDATE entries SET used = 1 WHERE file = ? AND id = ?"
        self._database.execute(mark, [self._script.name, recording])
        stop = None if end == -1 else end  # Kaldi's way to say "to the end".
        item = self._recording(recording, *found[0])
        item = dataclasses.replace(item, start=start, end=stop, channels=channels)
        return self._described(item, name, {"recording": recording, "start": start, "end": stop})

    def _recording(self, name: str, value: str, line: int) -> Item:
        where = f"{self._script}, line {line}"
        if value.endswith("|") or value.startswith("|"):
            return Item(
                "",
                error=f"{where}: {name} is a command ({value[:80]}), and commands are never run. "
                "Name the audio file itself; SPHERE, FLAC and MP3 need no converting.",
            )
        if not value:
            return Item("", error=f"{where} names no file, or is too long.")
        path = locate(self._base, unquote(value))
        if not is_file(path) and (match := _ARCHIVE_OFFSET.fullmatch(value)):
            return _archived_wave(locate(self._base, match[1]), int(match[2]), name)
        return listed(self._base, unquote(value))

    def _described(self, item: Item, name: str, times: Row) -> Item:
        cells = {"id": name, **times}
        for file, column in _COLUMN_FILES.items():
            if file in self.files:
                cells[column] = next((value for value, _ in self._find(file, name)), None)
        return dataclasses.replace(item, id=name, cells=cells)

    def _find(self, file: str, name: str) -> list[tuple[str, int]]:
        query = "SELECT value, line FROM entries WHERE file = ? AND id = ?"
        return self._database.execute(query, [file, name]).fetchall()

    def _entries(self, file: str) -> Iterator[tuple[str, str, int]]:
        query = "SELECT id, value, line FROM entries NOT INDEXED WHERE file = ? ORDER BY rowid"
        return self._database.execute(query, [file])

    def _read(self, file: Path) -> Iterator[tuple[str, str, int]]:
        """Each line's id, the rest of it, and its number."""
        with open_text(file, self._encoding) as text:
            for line in read_lines(text, str(file)):
                name, value = [*clean(line.text).split(maxsplit=1), "", ""][:2]
                if name == "#":
                    warn(f"{file}, line {line.number} is taken for a comment, and is skipped.")
                elif name or line.problem:
                    yield name, value, line.number


def _archived_wave(archive: str, offset: int, name: str) -> Item:
    """`wav.ark:12`, as `wav-copy` and kaldiio write it: a whole WAV file at that offset."""
    path = f"{archive}/{name}"
    try:
        with Path(archive).open("rb") as file:
            file.seek(offset)
            header = file.read(8)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        return Item(path, error=f"{archive} cannot be opened: {reason}.")
    if not header.startswith(b"RIFF"):
        return Item(path, error=f"{archive} holds no WAV audio at byte {offset}. Is it features?")
    size = 8 + int.from_bytes(header[4:], "little")
    if size > MAX_EMBEDDED_BYTES:
        return Item(path, error=too_large(path, size))
    return Item(path, embedded=ArchiveMember(str(Path(archive).absolute()), name, offset, size))
