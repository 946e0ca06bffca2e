"""LJSpeech: `metadata.csv` has `id|text|normalized text`, and the audio is `wavs/ID.wav`."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import expand_home
from speechzoo.notices import collect_warnings, warn
from speechzoo.tables.cells import Cells, Line, Splitter, clean, read_lines, unquote
from speechzoo.tables.delimited import key
from speechzoo.tables.items import Item
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import below, has_audio_suffix, is_file, locate
from speechzoo.tables.textio import open_text

_COLUMNS = ("id", "text", "normalized_text")
_HEADINGS = ("id", "name", "file", "file_name", "filename", "path", "audio", "audio_file", "wav")


@dataclass(frozen=True)
class Metadata:
    """A list of ids. Its delimiter is a bar, unless a spreadsheet has saved it."""

    path: str
    delimiter: str
    audio_folder: Path


def find_metadata(path: str, options: ListOptions) -> Metadata | None:
    """Recognise the layout: no cell names an audio file, but first cells are their ids."""
    if not is_file(expand_home(path)) or options.column is not None:
        return None
    with collect_warnings(), open_text(path, options.encoding) as file:  # They come again later.
        lines = [file.readline(10_000) for _ in range(20)]
    root = options.data_dir or expand_home(path).parent
    for delimiter in "|\t;,":
        rows = [list(map(unquote, line.split(delimiter))) for line in lines if delimiter in line]
        if any(has_audio_suffix(cell) for row in rows for cell in row):
            return None
        ids = [clean(row[0]) for row in rows]
        for folder in (root / "wavs", root) if delimiter == "|" else (root / "wavs",):
            if any(is_file(_audio_path(folder, name)) for name in ids):
                return Metadata(path, delimiter, folder)
        if delimiter == "|" and any(name.startswith("LJ0") for name in ids):
            raise InputError(f"The audio of {path} is not in {root / 'wavs'}. Name its `data_dir`.")
    return None


def ljspeech_items(metadata: Metadata, encoding: str | None) -> Iterator[Item]:
    path, columns, has_begun = metadata.path, list(_COLUMNS), False
    with open_text(path, encoding) as file:
        for row in _rows(read_lines(file, path), metadata.delimiter):
            if row.problem:
                yield Item("", error=f"{path}, line {row.line} {row.problem}.")
                continue
            name, *texts = row.values
            audio = _audio_path(metadata.audio_folder, name)
            is_missing = not is_file(audio)
            if is_missing and not has_begun and key(name) in _HEADINGS:
                columns = ["id", *texts]
            elif is_missing and (name.startswith(("#", "```")) or not (has_begun or any(texts))):
                warn(f"{path}, line {row.line} is taken for a title or a comment, and is skipped.")
            else:
                has_begun = True
                more = (f"column_{number}" for number in itertools.count(len(columns) + 1))
                cells = dict(zip(itertools.chain(columns, more), row.values, strict=False))
                yield Item(audio, cells, id=name, relative=below(metadata.audio_folder, audio))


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
    wav = locate(folder, f"{name}.wav")
    if is_file(wav):
        return wav
    return flac if is_file(flac := locate(folder, f"{name}.flac")) else wav
