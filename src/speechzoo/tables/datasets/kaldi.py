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
from speechzoo.messages import Message
from speechzoo.notices import warn
from speechzoo.tables.cells import at_line, clean, read_lines, unquote
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import below, choose_base, is_file, locate, possible_bases
from speechzoo.tables.textio import open_text

if TYPE_CHECKING:
    import sqlite3

_COLUMN_FILES = {"text": "text", "utt2spk": "speaker"}
_ARCHIVE_OFFSET = re.compile(r"(.+):(\d{1,18})")


def is_kaldi(path: Path) -> bool:
    is_segments = path.name == "segments" and is_file(path.with_name("wav.scp"))
    return is_segments or path.name.lower().endswith(".scp")


def kaldi_files(named: Path) -> list[Path]:
    """The script, and then the files beside it that are read. Those describe `wav.scp` alone."""
    script = named.with_name("wav.scp") if named.name == "segments" else named
    names = ("segments", *_COLUMN_FILES) if script.name.lower() == "wav.scp" else ()
    return [script, *(file for name in names if is_file(file := script.with_name(name)))]


def kaldi_items(named: Path, options: ListOptions) -> Iterator[Item]:
    """An item for each segment or, without `segments`, for each recording."""
    import sqlite3

    script = kaldi_files(named)[0]
    with contextlib.closing(sqlite3.connect("")) as database:
        try:
            folder = _DataFolder(script, options, database)
            yield from folder.segments() if "segments" in folder.files else folder.recordings()
        except sqlite3.OperationalError as error:
            raise no_room_to_index(script, error) from error


def no_room_to_index(path: str | Path, error: Exception) -> InputError:
    return InputError(
        "{path} cannot be indexed in a temporary file: {why}. Name a folder that has room in "
        "TMPDIR.",
        path=path,
        why=str(error),
    )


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
            raise InputError("{path} lists no recordings. Add some lines to it.", path=script)
        bases = possible_bases(str(script), options.data_dir)
        if options.data_dir is None:  # Recipes run above, as in data/train or dump/raw/org/train.
            bases += [script.parent / ("../" * steps) for steps in range(1, 5)]
        paths = [unquote(re.sub(r":\d+$", "", value)) for value in first]
        self._base = choose_base(str(script), bases, paths)

    def recordings(self) -> Iterator[Item]:
        for name, value, line in self._entries(self._script.name):
            yield self._described(self._recording(name, value, line), name, {})

    def segments(self) -> Iterator[Item]:
        if next(self._entries("segments"), None) is None:
            raise InputError(
                "{path} is empty. Delete it to take whole files.", path=self.files["segments"]
            )
        for name, value, line in self._entries("segments"):
            try:
                yield self._segment(name, value.split())
            except InputError as error:
                problem = Message(
                    "{path}, line {line}: {why}",
                    path=self.files["segments"],
                    line=line,
                    why=error.message,
                )
                yield self._described(Item("", error=problem), name, {})
        unused = "SELECT COUNT(*), MIN(id) FROM entries WHERE file = ? AND NOT used"
        count, example = self._database.execute(unused, [self._script.name]).fetchone()
        if count:
            warn(
                "{path}: {count:,} recording(s), such as {example}, have no segment.",
                path=self._script,
                count=count,
                example=example,
            )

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
        if value.endswith("|") or value.startswith("|"):
            return Item(
                "",
                error=Message(
                    "{path}, line {line}: {name} is a command ({command}), and commands are never "
                    "run. Name the audio file itself; SPHERE, FLAC and MP3 need no converting.",
                    path=self._script,
                    line=line,
                    name=name,
                    command=value[:80],
                ),
            )
        if not value:
            return Item("", error=at_line(self._script, line, "names no file, or is too long"))
        path = locate(self._base, unquote(value))
        if not is_file(path) and (match := _ARCHIVE_OFFSET.fullmatch(value)):
            return _archived_audio(locate(self._base, match[1]), int(match[2]), name)
        return Item(path, relative=below(self._base, path))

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
                    warn(at_line(file, line.number, "is taken for a comment, and is skipped"))
                elif name or line.problem:
                    yield name, value, line.number


def _archived_audio(archive: str, offset: int, name: str) -> Item:
    """`wav.ark:12`: at that offset, a WAV file as `wav-copy` writes it, or any as ESPnet does."""
    path = f"{archive}/{name}"
    try:
        with Path(archive).open("rb") as file:
            file.seek(offset)
            header = file.read(16)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or str(error)
        return Item(path, error=Message("{path} cannot be opened: {why}.", path=archive, why=why))
    if header.startswith(b"RIFF"):
        size = 8 + int.from_bytes(header[4:8], "little")
    elif header.startswith(b"AUDIO") and len(header) > 5:  # Then the size's own size, and the size.
        end = 6 + header[5]
        offset, size = offset + end, int.from_bytes(header[6:end], "little")
    else:
        problem = Message(
            "{path} holds no audio at byte {offset}. Is it features?", path=archive, offset=offset
        )
        return Item(path, error=problem)
    if size > MAX_EMBEDDED_BYTES:
        return Item(path, error=too_large(path, size))
    return Item(path, embedded=ArchiveMember(str(Path(archive).absolute()), name, size, offset))
