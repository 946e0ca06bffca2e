"""The paths in a list: which are audio, and which folder they start from."""

import contextlib
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import expand_home, identity
from speechzoo.tables.cells import clean

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".rf64", ".w64", ".bwf", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".sph", ".nist", ".wv1", ".wv2", ".flac", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2"),
    *(".m4a", ".m4b", ".m4r", ".aac", ".mka", ".weba", ".wma", ".amr", ".awb", ".ac3", ".eac3"),
    *(".wv", ".ape", ".tta", ".shn", ".mpga", ".3ga"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".3gp"),
    *(".3g2", ".mpg", ".mpeg", ".vob", ".mts", ".m2ts"),
)


def has_audio_suffix(text: object) -> bool:
    return isinstance(text, str) and clean(text).lower().endswith(AUDIO_SUFFIXES)


def is_parquet_row(path: str) -> bool:
    """As in `train.parquet/7`."""
    return re.search(r"\.parquet[/\\]\d+$", path, re.IGNORECASE) is not None


def exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a name that is too long)


def is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (as above)


def locate(base: Path, entry: str) -> str:
    """Join an entry to its folder, allowing for another system's separators and accents."""
    spellings = [entry, entry.replace("\\", "/")]
    if not entry.isascii():
        spellings += [unicodedata.normalize(form, spellings[1]) for form in ("NFC", "NFD")]
        if sys.getfilesystemencoding() == "ascii":  # As in the C locale, whose names are bytes.
            spellings = [os.fsdecode(s.encode("utf-8", "replace")) for s in spellings]
    paths = [base / expand_home(spelling) for spelling in dict.fromkeys(spellings)]
    if len(paths) > 1:
        paths = [path for path in paths if exists(path)] or [base / expand_home(spellings[1])]
    return f".{os.sep}-" if str(paths[0]) == "-" else str(paths[0])


class Stems:
    """Finds the audio files that a list names without their extension, as `utt1`."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[str]]] = {}

    def files(self, base: Path, entry: str) -> list[str]:
        """Empty if the entry is a whole name."""
        if not entry or has_audio_suffix(entry) or is_file(path := Path(locate(base, entry))):
            return []
        if path.parent not in self._folders:
            self._folders[path.parent] = _audio_by_stem(path.parent)
        names = self._folders[path.parent].get(unicodedata.normalize("NFC", path.name), [])
        return [str(path.parent / name) for name in names]


def _audio_by_stem(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with contextlib.suppress(OSError, ValueError):  # A cell need not be a path at all.
        for name in sorted(filter(has_audio_suffix, os.listdir(folder))):  # noqa: PTH208
            names.setdefault(unicodedata.normalize("NFC", name.rpartition(".")[0]), []).append(name)
    return names


def below(folder: Path, path: str) -> str | None:
    """The rest of a path that lies in `folder`."""
    rest = path.removeprefix(f"{folder}{os.sep}")
    if os.path.isabs(rest) or ".." in rest or (rest == path and folder.parts):  # noqa: PTH117
        try:
            rest = os.path.relpath(path, folder)  # Slower than all the rest of listing a file.
        except ValueError:  # It is on another of Windows' drives.
            return None
    return None if rest.split(os.sep)[0] == os.pardir else rest  # noqa: PTH206


def possible_bases(list_path: str, data_dir: Path | None) -> list[Path]:
    """Where a list's paths may start, likeliest first. Common Voice keeps its audio in `clips`."""
    if data_dir is not None:
        if not data_dir.is_dir():
            raise InputError(
                "The data folder {path} is not a folder. Check the path.", path=data_dir
            )
        return [data_dir, data_dir / "clips", data_dir / "wavs", data_dir / "wav"]
    beside, here = expand_home(list_path).parent, Path()
    own = [here] if beside.resolve() == here.resolve() else [beside, here]
    return [*own, own[0] / "clips", own[0] / "wavs", own[0] / "wav"]


def choose_base(
    list_path: str, bases: Sequence[Path], entries: Iterable[str], stems: Stems | None = None
) -> Path:
    """The folder that holds most of a list's first entries."""
    found = dict.fromkeys(bases, 0)
    for entry in filter(None, entries):
        places = {base: _place(base, entry, stems) for base in found}
        places = {base: path for base, path in places.items() if leads_to_a_file(path)}
        for base in places:
            found[base] += 1
        beside, here = places.get(bases[0]), places.get(Path())
        if beside and here and _are_two_files(beside, here):
            raise InputError(
                "The paths in {path} are ambiguous: both {beside} and ./{here} exist. "
                "Say where they start with `data_dir`.",
                path=list_path,
                beside=beside,
                here=here,
                option="data_dir",
            )
    return max(found, key=found.__getitem__)


def _place(base: Path, entry: str, stems: Stems | None) -> Path:
    with_extension = stems.files(base, entry) if stems else []
    return Path(with_extension[0] if with_extension else locate(base, entry))


def _are_two_files(one: Path, other: Path) -> bool:
    return exists(one) and exists(other) and identity(one) != identity(other)


def leads_to_a_file(path: Path) -> bool:
    """A path may go on inside a shard, as `shard.tar/a.flac` does."""
    return exists(path) or any(is_file(parent) for parent in path.parents if parent.suffix)
