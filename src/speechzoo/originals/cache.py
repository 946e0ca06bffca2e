"""The cache: where it is, and how several processes add to it at once."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from speechzoo.files import expand_home

logger = logging.getLogger(__name__)

_SCRATCH = ".partial"
_SILENT_WAIT = 5.0  # seconds


def cache_folder() -> Path:
    """`$SPEECHZOO_CACHE`, or the platform's own place for a user's caches."""
    if chosen := os.environ.get("SPEECHZOO_CACHE"):
        return expand_home(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("speechzoo")


def ready_folder() -> Path:
    return cache_folder() / "ready"


def checkpoints_folder() -> Path | None:
    """`$SPEECHZOO_CHECKPOINTS`: originals that the user keeps, as `FAMILY/FILE`."""
    chosen = os.environ.get("SPEECHZOO_CHECKPOINTS")
    return expand_home(chosen) if chosen else None


def scratch_of(entry: Path) -> Path:
    """The folder in which a cache entry is made. Its lock lies beside it."""
    root = cache_folder()
    name = hashlib.sha256(entry.relative_to(root).as_posix().encode()).hexdigest()[:16]
    return root / _SCRATCH / name


def scratch_folders() -> list[Path]:
    """Those in which a process is at work, or was when it was killed."""
    locks = (cache_folder() / _SCRATCH).glob("[0-9a-f]" * 16 + ".lock")
    return sorted(lock.with_suffix("") for lock in locks if lock.with_suffix("").is_dir())


@contextmanager
def if_idle(scratch: Path) -> Iterator[bool]:
    """Keep others from beginning work in a scratch folder. Yield false if one already has."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(scratch.with_suffix(".lock"), blocking=False))
            is_idle = True
        except Timeout:
            is_idle = False
        yield is_idle


@contextmanager
def building(entry: Path) -> Iterator[Path]:
    """Wait for the sole right to make a cache entry, and yield an empty folder to make it in.

    The system releases the lock of a process that is killed. The folder's name is fixed, so the
    next process to come clears away what that one left.
    """
    from filelock import FileLock, Timeout

    scratch = scratch_of(entry)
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
