"""What the cache holds, and removing what this version no longer uses.

The cache's folder may be shared with a user's files. So a file is removed only if a prepared
model's manifest lists it or it lies in our own scratch folders, and no link is ever followed.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import BundleError
from speechzoo.originals.cache import (
    cache_folder,
    if_idle,
    ready_folder,
    scratch_folders,
    scratch_of,
)

Kind = Literal["ready model", "authors' files", "in progress", "another version's", "left over"]
_KEY = re.compile(r"(?P<release>(?P<name>\w+)-[0-9a-f]{16})(-[0-9a-f]{16})?")


@dataclass(frozen=True)
class CacheEntry:
    folder: Path
    kind: Kind
    files: list[Path]
    size: int

    @property
    def is_unused(self) -> bool:
        return self.kind in ("another version's", "left over")


def cache_entries() -> list[CacheEntry]:
    blueprints = [Blueprint.named(name) for name in ready_names()]
    return [*_models(blueprints), *_originals(blueprints), *_scratch()]


def remove_entry(entry: CacheEntry) -> bool:
    """False if a process has begun to write there."""
    is_scratch = entry.kind == "left over"
    with if_idle(entry.folder if is_scratch else scratch_of(entry.folder)) as is_idle:
        if is_idle and is_scratch:
            shutil.rmtree(entry.folder)
        elif is_idle:
            _remove_files(entry)
        return is_idle


def _remove_files(entry: CacheEntry) -> None:
    """The manifest goes last, so that what an interruption leaves is still known to be ours."""
    for path in sorted(entry.files, key=lambda path: path.name == MANIFEST):
        path.unlink(missing_ok=True)
    parents = {parent for path in entry.files for parent in path.parents}
    for folder in sorted(parents - set(entry.folder.parents), reverse=True):
        with suppress(OSError):  # It also holds something of the user's.
            folder.rmdir()


def _models(blueprints: list[Blueprint]) -> Iterator[CacheEntry]:
    current = {blueprint.key for blueprint in blueprints}
    for folder in filter(_is_unlinked, sorted(ready_folder().glob("*"))):
        key = _KEY.fullmatch(folder.name)
        with suppress(BundleError):
            if key and (manifest := Bundle.open(folder).manifest).name == key["name"]:
                kind: Kind = "ready model" if key["release"] in current else "another version's"
                yield _entry(folder, kind, (folder / name for name in [*manifest.files, MANIFEST]))


def _originals(blueprints: list[Blueprint]) -> Iterator[CacheEntry]:
    """They stay: an upgrade prepares its models from them, and some were carried here by hand."""
    by_folder: dict[Path, set[Path]] = {}
    for blueprint in blueprints:
        folder = cache_folder() / blueprint.recipe.family
        pinned = (folder / name for name in blueprint.recipe.source.files or {})
        files = _walk(folder) if blueprint.plan.catalogue else pinned
        by_folder.setdefault(folder, set()).update(files)
    entries = (_entry(folder, "authors' files", files) for folder, files in by_folder.items())
    return (entry for entry in entries if entry.files)


def _scratch() -> Iterator[CacheEntry]:
    for folder in filter(_is_unlinked, scratch_folders()):
        kind: Kind = "in progress"
        with suppress(OSError), if_idle(folder) as is_idle:  # The cache may be read-only.
            kind = "left over" if is_idle else kind
        yield _entry(folder, kind, _walk(folder))


def _entry(folder: Path, kind: Kind, paths: Iterable[Path]) -> CacheEntry:
    sizes = {}
    for path in paths:
        with suppress(FileNotFoundError):  # Another process has just moved it.
            if path.is_file() and _is_unlinked(path):
                sizes[path] = path.stat().st_size
    return CacheEntry(folder, kind, list(sizes), sum(sizes.values()))


def _walk(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _is_unlinked(path: Path) -> bool:
    """Whether no link or junction lies between the cache's folder and this."""
    root = cache_folder()
    return Path(os.path.realpath(path)) == root.resolve() / path.relative_to(root)
