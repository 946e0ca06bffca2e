"""Where bundles lie on this machine, and what looks like one on the Hub."""

import os
import re
from pathlib import Path

from speechzoo.bundle.manifest import MANIFEST
from speechzoo.files import expand_home

EXPORTS = Path("onnx_exports")
Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def search_folders() -> list[Path]:
    """`./onnx_exports`, then the folders in `$SPEECHZOO_BUNDLES`."""
    listed = os.environ.get("SPEECHZOO_BUNDLES", "").split(os.pathsep)
    return [EXPORTS, *(expand_home(folder) for folder in listed if folder)]


def local_bundles(folder: Path = EXPORTS) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"[!.]*/{MANIFEST}"))


def local_bundle(source: Source) -> Path | None:
    """The folder itself, or one of that name in the search folders, if it holds a manifest."""
    path = expand_home(source)
    for folder in (path, *(parent / path for parent in search_folders())):
        if (folder / MANIFEST).is_file():
            return folder.absolute()
    return None


def is_hub_id(source: str) -> bool:
    """``OWNER/NAME``, unless it is evidently a mistyped path."""
    owner = Path(source).parent
    local = owner == EXPORTS or Path(source).exists() or bool(local_bundles(owner))
    return bool(_HUB_ID.fullmatch(source)) and not local
