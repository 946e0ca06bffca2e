"""The name of each input's document, in a tree that mirrors the folders that the user named."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePath

from speechzoo.errors import UsageError
from speechzoo.file_names import folded, writable
from speechzoo.tables.formats import Format
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item


class DocumentNames:
    """Where each input's document goes."""

    def __init__(self, folder: Path, format: Format, inputs: Inputs) -> None:
        self._folder = folder
        self._suffix = format.suffix
        self._is_flat = format.written_by_model and inputs.only_files
        self._root = _common_folder({_named_folder(item) for item in inputs if item.path})
        paths = {_absolute(item.path) for item in inputs if item.path}
        stems = Counter(_stem(path) for path in paths if path.name)
        self._shared_stems = {stem for stem, count in stems.items() if count > 1}

    def __call__(self, item: Item) -> Path:
        path = _absolute(item.path)
        if self._is_flat:
            name = path.stem
        elif _stem(path) in self._shared_stems:  # As `a.wav` and `a.mp3` do.
            name = self._below_root(path)
        else:
            name = self._below_root(path.with_suffix(""))
        part = f"_{item.part}" if item.part else ""
        return self._folder.joinpath(*map(writable, Path(f"{name}{part}{self._suffix}").parts))

    def check(self, items: Iterable[Item]) -> None:
        """Refuse two inputs with one name. In a flat folder, letter case does not set two apart."""
        owners: dict[str, str] = {}
        for item in items:
            if item.error is None:
                target = self(item)
                name = str(target).casefold() if self._is_flat else folded(str(target))
                owner = owners.setdefault(name, item.path)
                if str(_absolute(owner)) != str(_absolute(item.path)):
                    raise UsageError(
                        f"{owner} and {item.path} would both be {target}. Run them apart."
                    )

    def _below_root(self, path: Path) -> str:
        if self._root is not None:
            return str(path.relative_to(self._root))
        drive = path.drive.strip(":\\/")
        return str(Path(drive, path.relative_to(path.anchor)))


def _stem(path: Path) -> str:
    return folded(str(path.with_suffix("")))


def _named_folder(item: Item) -> Path:
    """The folder in which it was found, or that holds it if it was named outright."""
    depth = len(PurePath(item.relative).parts) if item.relative else 1
    return _absolute(os.path.join(item.path, *[os.pardir] * depth))  # noqa: PTH118


def _common_folder(folders: set[Path]) -> Path | None:
    """None for folders on several of Windows' drives, which then begin the documents' names."""
    if len({folder.anchor.casefold() for folder in folders}) != 1:
        return None
    return Path(os.path.commonpath(folders))


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (drops "..", but leaves links alone)
