"""Putting an input's own files into a folder, without replacing any that the run did not write."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from speechzoo.errors import InputError
from speechzoo.files import hash_file


class ForeignFileError(InputError):
    """A result's place is taken by a file that is not the run's to replace."""


class Staging:
    """A hidden folder in which files are written, and from which they move into place when whole.

    `name` is the same for every run under one journal, so that each clears up after a killed one.
    """

    def __init__(
        self, folder: Path, name: str, stack: contextlib.ExitStack, *, overwrite: bool
    ) -> None:
        self._folder = folder
        self._root = folder.absolute() / f".{name}.partial"
        self._overwrite = overwrite
        self._run = os.urandom(4).hex()  # A killed run's Dask tasks may still be writing.
        self._numbers = itertools.count()
        shutil.rmtree(self._root, ignore_errors=True)
        stack.callback(shutil.rmtree, self._root, ignore_errors=True)

    def new_path(self, name: str) -> Path:
        """Where to write a file or folder of this name. Its parent folder does not exist yet."""
        return self._root / f"{self._run}-{next(self._numbers)}" / name

    def publish(self, staged: Path, target: Path, earlier: Mapping[str, str]) -> dict[str, str]:
        """Move a file, or a folder's files, to `target`. Return their checksums by name.

        `earlier` is what this returned for the same input before. Those files are replaced or
        removed, unless somebody has edited them.
        """
        if staged.is_dir():
            moves = {target / file.name: file for file in sorted(staged.iterdir())}
        else:
            moves = {target: staged} if staged.exists() else {}
        files = {self._name(path): _checksum(file) for path, file in moves.items()}
        for path in moves:
            name = self._name(path)
            # A run that was killed may have written the very same file, and not marked it.
            if not (self._overwrite or self._is_free(name, files[name], earlier.get(name))):
                raise ForeignFileError(
                    f"{path} exists, and is not as this run wrote it, so it stays. Move it away "
                    "and `resume`, or replace it by `overwrite`."
                )
        for path, file in moves.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, path)
        self.remove({name: checksum for name, checksum in earlier.items() if name not in files})
        self.discard(staged)
        return files

    def discard(self, staged: Path) -> None:
        shutil.rmtree(staged.parent, ignore_errors=True)

    def remove(self, files: Mapping[str, str]) -> None:
        """Delete published files that are still as they were written."""
        for name, checksum in files.items():
            path = self._folder / name
            is_inside = path.resolve().is_relative_to(self._folder.resolve())
            if is_inside and path.is_file() and _checksum(path) == checksum:
                path.unlink()
                with contextlib.suppress(OSError):  # It holds other files.
                    path.parent.rmdir()

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _is_free(self, name: str, *our_checksums: str | None) -> bool:
        path = self._folder / name
        return not os.path.lexists(path) or (path.is_file() and _checksum(path) in our_checksums)


def _checksum(path: Path) -> str:
    return hash_file(path)[:16]
