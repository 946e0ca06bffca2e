"""Replacing a bundle so that it is always either the old one or the new one, whole."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import BundleError, UsageError
from speechzoo.files import atomic_folder


@contextmanager
def staging_folder() -> Iterator[Path]:
    """A folder away from the output, where even a killed export leaves nothing in the way."""
    with tempfile.TemporaryDirectory(prefix="speechzoo-") as folder:
        yield Path(folder)


def check_target(target: Path) -> None:
    """Refuse, before any work is done, a place that holds something else or cannot be written."""
    if target.exists() and not _holds_bundle(target):  # noqa: SIM102
        if not target.is_dir() or any(target.iterdir()):
            raise UsageError(
                "{path} exists and is not a bundle. Move it, or give another name= or output_dir=.",
                path=target,
            )
    nearest = next(parent for parent in target.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{nearest} is not a folder that you can write to. Change output_dir=.")


def install(finished: Path, target: Path) -> None:
    """Put a finished bundle at ``target``. Files that a user added to the old one are kept."""
    with atomic_folder(target) as new:
        if target.exists():
            shutil.copytree(target, new, symlinks=True)
            for name in _own_files(target):
                (new / name).unlink(missing_ok=True)
        new.mkdir(exist_ok=True)
        for name in _own_files(finished):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).unlink(missing_ok=True)
            shutil.copyfile(finished / name, new / name)


def _holds_bundle(folder: Path) -> bool:
    """A damaged bundle counts, but not another program's folder that has a ``manifest.json``."""
    if not (folder / MANIFEST).is_file():
        return False
    try:
        return "format_version" in json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, TypeError):
        return any(folder.glob("*.onnx"))


def _own_files(folder: Path) -> list[str]:
    try:
        return [*Bundle.open(folder).manifest.files, MANIFEST]
    except BundleError:
        return []
