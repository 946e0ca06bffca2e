"""The cache: where it is, and how several processes add to it at once."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechzoo.files import expand_home

logger = logging.getLogger(__name__)

_SILENT_WAIT = 5.0  # seconds


def cache_folder() -> Path:
    """`$SPEECHZOO_CACHE`, or the platform's own place for a user's caches."""
    if chosen := os.environ.get("SPEECHZOO_CACHE"):
        return expand_home(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("speechzoo")


def checkpoints_folder() -> Path | None:
    """`$SPEECHZOO_CHECKPOINTS`: originals that the user keeps, as `FAMILY/FILE`."""
    chosen = os.environ.get("SPEECHZOO_CHECKPOINTS")
    return expand_home(chosen) if chosen else None


@contextmanager
def building(entry: Path) -> Iterator[Path]:
    """Wait for the sole right to make a cache entry, and yield an empty folder to make it in.

    The system releases the lock of a process that is killed. The folder's name is fixed, so the
    next process to come clears away what that one left.
    """
    from filelock import FileLock, Timeout

    root = cache_folder()
    name = hashlib.sha256(entry.relative_to(root).as_posix().encode()).hexdigest()[:16]
    scratch = root / ".partial" / name
    scratch.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(scratch.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=_SILENT_WAIT)
    except Timeout:
        logger.info(f"Waiting for another process, which is preparing {entry}")
        held = lock.acquire()
    with held:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
