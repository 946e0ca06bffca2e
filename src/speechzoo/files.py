"""Paths as users type them, and writing a file or folder so that it is either whole or absent."""

import hashlib
import os
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from speechzoo.errors import UsageError

_LFS_POINTER = b"version https://git-lfs"


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def is_lfs_pointer(path: Path) -> bool:
    """Whether this is the text stub that git leaves when Git LFS is not installed."""
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER


def identity(path: Path) -> Hashable:
    """Equal for two paths that lead to one file or folder, which must exist.

    Network drives may give everything the inode 0, and then only the real path can tell.
    """
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


def file_state(path: str, descriptor: int | None = None) -> Hashable:
    """Equal only while a file stays as it is. With `descriptor`, it is the one that was opened."""
    status = os.stat(path if descriptor is None else descriptor)  # noqa: PTH116
    return (path, status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, leave a name such as `~take1.wav` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic_output(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary neighbour of ``path``, which takes its name if the block succeeds.

    A device or pipe, such as ``/dev/null``, is written directly.
    """
    if path.is_dir():
        raise UsageError("{path} is a folder. Give a file name.", path=path)
    if path.exists() and not path.is_file():
        yield path
        return
    if path.exists() and not overwrite:
        raise UsageError(
            "{path} exists. Choose another name, or pass `overwrite`.",
            path=path,
            option="overwrite",
        )
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The extension stays, for writers that go by it. The rest of the name may be at the limit.
    partial = path.with_name(f".partial-{os.urandom(6).hex()}{path.suffix[:16]}")
    try:
        yield partial
        with suppress(OSError):  # There is no earlier file, or the file system has no modes.
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except OSError as error:
        if error.filename in (partial, str(partial)):  # The user knows no such name.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a folder, which replaces ``target`` if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
