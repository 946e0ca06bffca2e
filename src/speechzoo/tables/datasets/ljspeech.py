"""LJSpeech: `metadata.csv` has `id|text|normalized text`, and the audio is `wavs/ID.wav`."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from speechzoo.files import expand_home
from speechzoo.notices import collect_warnings, warn
from speechzoo.tables.cells import clean, read_lines, unquote
from speechzoo.tables.delimited import key
from speechzoo.tables.items import Item
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.paths import has_audio_suffix, is_file, locate
from speechzoo.tables.textio import open_text

_COLUMNS = ("id", "text", "normalized_text")
_HEADINGS = ("id", "name", "file", "file_name", "filename", "audio", "audio_file", "wav")


def find_audio_folder(path: str, options: ListOptions) -> Path | None:
    """The folder of the audio, if this list is laid out as LJSpeech's is."""
    if not is_file(expand_home(path)) or options.column is not None:
        return None
    with collect_warnings(), open_text(path, options.encoding) as file:  # They come again later.
        lines = [file.readline(10_000) for _ in range(20)]
    rows = [[clean(cell) for cell in line.split("|")] for line in lines if "|" in line]
    ids = [unquote(row[0]) for row in rows if not any(map(has_audio_suffix, row[:2]))]
    root = options.data_dir or expand_home(path).parent
    for folder in (root / "wavs", root):
        if any(is_file(_audio_path(folder, name)) for name in ids):
            return folder
    return root / "wavs" if any(name.startswith("LJ0") for name in ids) else None


def ljspeech_items(path: str, folder: Path, options: ListOptions) -> Iterator[Item]:
    """Quotation marks are part of the text: the file quotes nothing."""
    columns = list(_COLUMNS)
    with open_text(path, options.encoding) as file:
        lines = (line for line in read_lines(file, path) if line.problem or clean(line.text))
        for index, line in enumerate(lines):
            if line.problem:
                yield Item("", error=f"{path}, line {line.number} {line.problem}.")
                continue
            name, *texts = (clean(cell) for cell in clean(line.text).rstrip("|").split("|"))
            if unquote(name) != name:  # A spreadsheet has quoted every cell.
                name, texts = unquote(name), [unquote(text) for text in texts]
            audio = _audio_path(folder, name)
            if not name and not texts:
                continue
            if not is_file(audio) and index == 0 and key(name) in _HEADINGS:
                columns = ["id", *texts]
            elif not is_file(audio) and name.startswith("#"):
                warn(f"{path}, line {line.number} is taken for a comment, and is skipped.")
            else:
                more = (f"column_{number}" for number in itertools.count(len(columns) + 1))
                cells = dict(zip(itertools.chain(columns, more), [name, *texts], strict=False))
                yield Item(audio, cells, id=name)


def _audio_path(folder: Path, name: str) -> str:
    wav = locate(folder, f"{name}.wav")
    if is_file(wav):
        return wav
    return flac if is_file(flac := locate(folder, f"{name}.flac")) else wav
