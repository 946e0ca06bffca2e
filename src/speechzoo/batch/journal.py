"""The `.resume` file beside a run's results, which says exactly how much of them is complete.

Format 1 is UTF-8 JSON Lines. The first line is an object: `format_version`, and the run's
`command`, `model`, `fingerprint`, `options`, `format` and `columns`. Each later line is written
after one file's rows are: `[key, size, crc32, failed]`, with the size and checksum of the results
so far. The key stands for the file's path from the results' folder. A line with an empty key marks
the end of a run.
"""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from speechzoo.errors import InputError, UsageError

FORMAT_VERSION = 1
START_AFRESH = "Choose another output, or start afresh with --overwrite."


class Mark(NamedTuple):
    """The state of the results once a file was finished."""

    key: str
    size: int
    crc32: int
    failed: bool


def file_key(path: str, results_folder: Path) -> str:
    """Equal however the path is spelled, and after results and audio have moved together."""
    with contextlib.suppress(ValueError):  # It is empty, or on another drive.
        path = os.path.relpath(path, results_folder)
    data = path.replace(os.sep, "/").encode("utf-8", "backslashreplace")
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def write_all(descriptor: int, data: bytes) -> None:
    """Write without a buffer, so that nothing is lost or written late when a run is killed."""
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


class Journal:
    """An open journal, locked against other runs."""

    def __init__(self, path: Path, results: Path) -> None:
        self.path = path
        self._results = results
        self._file = path.open("a+b", buffering=0)
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise UsageError(
                    f"Another run is writing {results}. Wait for it, or choose another output."
                ) from None
            except OSError:
                pass  # Some cluster file systems have no locks.

    def close(self) -> None:
        unused = os.fstat(self._file.fileno()).st_size == 0
        self._file.close()
        if unused:
            self.path.unlink(missing_ok=True)

    def describes(self, run: dict[str, Any]) -> bool:
        """Whether there is an earlier run to go on with. One that differs is an error."""
        with self.path.open("rb") as file:
            line = file.readline()
        if not line.endswith(b"\n"):
            return False
        try:
            earlier = json.loads(line)
            newer = earlier["format_version"] > FORMAT_VERSION
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{self.path} is damaged. {START_AFRESH}") from None
        if newer:
            raise InputError(f"{self.path} was written by a newer speechzoo. Upgrade to resume.")
        if earlier.get("fingerprint") != run["fingerprint"]:
            raise InputError(
                f"{self._results} holds results from another model ({earlier.get('model')}, "
                f"{str(earlier.get('fingerprint'))[:12]}) than this one ({run['model']}, "
                f"{run['fingerprint'][:12]}). {START_AFRESH}"
            )
        for name in ("command", "options", "format", "columns"):
            if earlier.get(name) != run[name]:
                raise InputError(
                    f"{self._results} was begun with the {name} {json.dumps(earlier.get(name))}, "
                    f"but this run has {json.dumps(run[name])}. {START_AFRESH}"
                )
        return True

    def marks(self) -> Iterator[tuple[Mark, int]]:
        """Each whole mark, with the journal's length up to its end."""
        with self.path.open("rb") as file:
            length = len(file.readline())
            for line in file:
                if not line.endswith(b"\n"):  # The run ended while writing it.
                    return
                try:
                    key, size, crc32, failed = json.loads(line)[:4]
                    mark = Mark(str(key), int(size), int(crc32), bool(failed))
                except (ValueError, TypeError, KeyError):
                    raise InputError(f"{self.path} is damaged. {START_AFRESH}") from None
                length += len(line)
                yield mark, length

    def begin(self, run: dict[str, Any]) -> None:
        self.cut(0)
        self._append({"format_version": FORMAT_VERSION, **run})

    def cut(self, length: int) -> None:
        self._file.truncate(length)

    def add(self, mark: Mark) -> None:
        self._append(mark)

    def _append(self, value: object) -> None:
        write_all(self._file.fileno(), json.dumps(value, separators=(",", ":")).encode() + b"\n")
