"""Files that belong to one input, put into a folder without replacing any that are not ours."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from speechzoo.batch.rows import Request
from speechzoo.batch.sinks import NoPlaceError
from speechzoo.files import hash_file
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.items import Item, Row


class OwnFiles:
    """Each input's file, or folder of files, is written in a hidden folder and moved when whole.

    Args:
        name: Of that folder. It is the same for every run under one journal, so that each clears
            up after a killed one.
        target: Where in `folder` an input's file belongs.
        format: Makes the file from the input's rows. None if the model writes it.
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        target: Callable[[Item], Path],
        format: Format | None = None,
        *,
        overwrite: bool,
    ) -> None:
        self._folder = folder
        self._hidden = folder.absolute() / f".{name}.partial"
        self._target = target
        self._format = format
        self._overwrite = overwrite
        self._run = os.urandom(4).hex()  # A killed run's Dask tasks may still be writing.
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def staging(self) -> Iterator[None]:
        shutil.rmtree(self._hidden, ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(self._hidden, ignore_errors=True)

    def places(self, item: Item) -> tuple[Path, Path]:
        """Where to write, in a folder that does not exist yet, and where that will end up."""
        target = self._target(item)
        return self._hidden / f"{self._run}-{next(self._numbers)}" / target.name, target

    def append(self, request: Request, rows: list[Row]) -> None:
        if self._format is not None and request.output is not None:
            request.output.parent.mkdir(parents=True, exist_ok=True)
            with request.output.open("ab") as file:
                file.write(encode(self._format.render(rows)) if rows else b"")

    def publish(self, request: Request, earlier: Mapping[str, str]) -> dict[str, str]:
        """Move an input's files into place. Return their checksums by name.

        `earlier` is what this returned for the same input before. Those files are replaced or
        removed, unless somebody has edited them.
        """
        staged, target = request.output, request.target
        assert staged is not None and target is not None
        if staged.is_dir():
            moves = {target / file.name: file for file in sorted(staged.iterdir())}
        else:
            moves = {target: staged} if staged.exists() else {}
        files = {self._name(path): _checksum(file) for path, file in moves.items()}
        for path in moves:
            name = self._name(path)
            # A run that was killed may have written the very same file, and not marked it.
            if not (self._overwrite or self._is_free(name, files[name], earlier.get(name))):
                raise NoPlaceError(
                    "{path} exists, and is not as this run wrote it, so it stays. Move it away "
                    "and `resume`, or replace it by `overwrite`.",
                    path=path,
                    option="overwrite",
                )
        for path, file in moves.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, path)
        self.remove({name: checksum for name, checksum in earlier.items() if name not in files})
        self.discard(request)
        return files

    def discard(self, request: Request) -> None:
        if request.output is not None:
            shutil.rmtree(request.output.parent, ignore_errors=True)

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
