"""From a folder, a name or a Hub id to a bundle."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from speechzoo.bundle import MANIFEST, Bundle
from speechzoo.errors import BundleError
from speechzoo.files import expand_home

EXPORTS = Path("onnx_exports")
Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def open_bundle(
    source: Source, revision: str | None = None, *, only: Sequence[str] | None = None
) -> Bundle:
    """Find a bundle. For a Hub id, download it: all of it, or the manifest and ``only`` these."""
    if folder := _local_folder(source):
        if revision is not None:
            raise BundleError(
                f"{folder} is a local folder, and a revision applies only to a Hub repository. "
                "Leave it out."
            )
        return Bundle.open(folder)
    if isinstance(source, str) and _is_hub_id(source):
        from speechzoo.bundle.hub import download

        return Bundle.open(download(source, revision, only=only))
    path = expand_home(source)
    if path.is_file():
        raise BundleError(
            f"{path} is a file. Give the bundle's folder, which holds {MANIFEST}; "
            "speechzoo-export makes one from a checkpoint."
        )
    found = ", ".join(folder.name for folder in local_bundles()) or "none"
    raise BundleError(
        f"There is no bundle {os.fspath(source)!r} (in ./{EXPORTS}: {found}). Give a bundle "
        f"folder or a Hub id, or export a recipe: speechzoo-export model={path.name or 'RECIPE'}"
    )


def local_bundles(folder: Path = EXPORTS) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"[!.]*/{MANIFEST}"))


def _local_folder(source: Source) -> Path | None:
    """A bundle wins over a plain folder of the same name, such as a clone of the original."""
    path = expand_home(source)
    for folder in (path, EXPORTS / path):
        if (folder / MANIFEST).is_file():
            return folder.absolute()
    return path if path.is_dir() else None


def _is_hub_id(source: str) -> bool:
    """``OWNER/NAME``, unless it is evidently a mistyped path."""
    owner = Path(source).parent
    local = owner == EXPORTS or Path(source).exists() or bool(local_bundles(owner))
    return bool(_HUB_ID.fullmatch(source)) and not local
