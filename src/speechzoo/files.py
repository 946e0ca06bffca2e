"""Paths as users type them, and writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechzoo.errors import UsageError


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, leave a name such as `~take1.wav` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic_output(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary neighbour of ``path``, which takes its name if the block succeeds.

    A device or pipe, such as ``/dev/null``, is written directly.
    """
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give a file name.")
    if path.exists() and not path.is_file():
        yield path
        return
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Choose another name, or pass --overwrite.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
