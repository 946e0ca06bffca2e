"""LJSpeech: `metadata.csv` has `id|text|normalized text`, and the audio is `wavs/ID.wav`.

Piper has `id|text` or `id|speaker|text`. Its ids may have an extension, and its folder be `wav`.
"""

import difflib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.notices import collect_warnings, warn
from speechzoo.tables.cells import Cells, Line, Splitter, at_line, clean, read_lines, unquote
from speechzoo.tables.delimited import key
from speechzoo.tables.items import Item
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import below, has_audio_suffix, is_file, locate
from speechzoo.tables.textio import open_text

_MOST_WORDS_IN_A_NAME = 3
_HEADINGS = ("id", "name", "file", "file_name", "filename", "path", "audio", "audio_file", "wav")


@dataclass(frozen=True)
class Metadata:
    """A list of ids. Its delimiter is a bar, unless a spreadsheet has saved it."""

    path: str
    delimiter: str
    audio_folder: Path
    columns: tuple[str, ...]


def find_metadata(path: str, options: ListOptions) -> Metadata | None:
    """Recognise the layout: first cells are the ids of audio files, and no other names one."""
    named = expand_home(path)
    if not is_file(named) or options.column is not None:
        return None
    with collect_warnings(), open_text(path, options.encoding) as file:  # They come again later.
        lines = [file.readline(10_000) for _ in range(20)]
    root = options.data_dir or named.parent
    is_so_named = named.name.lower().startswith("metadata")
    for delimiter in "|\t;," if is_so_named else "|":
        rows = [
            [clean(unquote(cell)) for cell in line.split(delimiter)]
            for line in lines
            if delimiter in line
        ]
        ids = [row[0] for row in rows]
        may_have_suffix = is_so_named and delimiter == "|" and all(map(has_audio_suffix, ids))
        if any(has_audio_suffix(cell) for row in rows for cell in row[may_have_suffix:]):
            return None
        for folder in (root / "wavs", root / "wav", *([root] if delimiter == "|" else [])):
            if found := [row for row in rows if is_file(_audio_path(folder, row[0]))]:
                return Metadata(path, delimiter, folder, _columns(found))
        if delimiter == "|" and any(name.startswith("LJ0") for name in ids):
            raise InputError(
                "The audio of {path} is not in {folder}. Name its `data_dir`.",
                path=path,
                folder=root / "wavs",
                option="data_dir",
            )
    return None


def _columns(rows: list[list[str]]) -> tuple[str, ...]:
    """LJSpeech's last two cells say the same. Where they do not, the shorter is the speaker."""
    pairs = [
        (row[1].casefold(), row[2].casefold()) for row in rows if len(row) > 2 and all(row[1:3])
    ]
    alike = sum(difflib.SequenceMatcher(None, *pair).ratio() > 0.5 for pair in pairs)
    if 2 * alike >= len(pairs):
        return "id", "text", "normalized_text"
    second, third = (max(len(cell.split()) for cell in cells) for cells in zip(*pairs, strict=True))
    if second <= min(third, _MOST_WORDS_IN_A_NAME):
        return "id", "speaker", "text"
    return "id", "text", "speaker" if third <= _MOST_WORDS_IN_A_NAME else "normalized_text"


def ljspeech_items(metadata: Metadata, encoding: str | None) -> Iterator[Item]:
    path, columns, has_begun = metadata.path, list(metadata.columns), False
    with open_text(path, encoding) as file:
        for row in _rows(read_lines(file, path), metadata.delimiter):
            if row.problem:
                yield Item("", error=at_line(path, row.line, row.problem))
                continue
            name, *texts = row.values
            audio = _audio_path(metadata.audio_folder, name)
            is_missing = not is_file(audio)
            if is_missing and not has_begun and key(name) in _HEADINGS:
                columns = ["id", *texts]
            elif is_missing and (name.startswith(("#", "```")) or not (has_begun or any(texts))):
                warn(at_line(path, row.line, "is taken for a title or a comment, and is skipped"))
            else:
                has_begun = True
                more = (f"column_{number}" for number in itertools.count(len(columns) + 1))
                cells = dict(zip(itertools.chain(columns, more), row.values, strict=False))
                relative = below(metadata.audio_folder, audio)
                yield Item(audio, cells, id=name, relative=relative, line=row.line)


def _rows(lines: Iterator[Line], delimiter: str) -> Iterator[Cells]:
    """Between bars, quotation marks are part of the text, unless even the id has them."""
    if delimiter != "|":
        yield from Splitter(lines, delimiter, has_audio_suffix)
        return
    for line in lines:
        values = [clean(cell) for cell in clean(line.text).rstrip("|").split("|")]
        if values[0].startswith('"'):
            values = [unquote(value) for value in values]
        if any(values) or line.problem:
            yield Cells(line.number, values, line.problem)


def _audio_path(folder: Path, name: str) -> str:
    if has_audio_suffix(name):
        return locate(folder, name)
    wav = locate(folder, f"{name}.wav")
    if is_file(wav):
        return wav
    return flac if is_file(flac := locate(folder, f"{name}.flac")) else wav
