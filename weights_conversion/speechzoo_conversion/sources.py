"""Finding an original's files, checking them, and remembering which were used."""

import importlib.util
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechzoo.errors import (
    CheckpointError,
    DownloadError,
    MissingExtraError,
    RecipeError,
    first_line,
    require,
)
from speechzoo.files import expand_home, hash_file, is_lfs_pointer

logger = logging.getLogger(__name__)

__all__ = ["Sources"]

_PACKAGE = "package:"


class Sources:
    """A converter's way to its files.

    A named file comes from ``$SPEECHZOO_CHECKPOINTS/<family>/``, else from the cache, else from
    its address. An address ``package:module/path`` names a file of an installed package.

    Attributes:
        checkpoint: The user's own file or folder, if they gave one. No checksum applies to it.
        used: For the manifest: the SHA-256 and address of each file that was handed out.
    """

    def __init__(
        self,
        family: str,
        files: Mapping[str, Mapping[str, Any]] | None = None,
        checkpoint: Path | None = None,
    ) -> None:
        if checkpoint is not None and not checkpoint.exists():
            raise CheckpointError(f"The checkpoint {checkpoint} does not exist. Check the path.")
        self.family = family
        self.files = files or {}
        self.checkpoint = checkpoint
        self.used: dict[str, dict[str, Any]] = {}

    @property
    def local_folder(self) -> Path | None:
        root = os.environ.get("SPEECHZOO_CHECKPOINTS")
        return expand_home(root) / self.family if root else None

    @property
    def cache_folder(self) -> Path:
        root = os.environ.get("SPEECHZOO_CACHE") or require("pooch", "export").os_cache("speechzoo")
        return expand_home(root) / self.family

    def original(self) -> Path:
        """For a family of single files: the user's checkpoint, else the recipe's first file."""
        if self.checkpoint is not None:
            return self.use(self.checkpoint)
        if not self.files:
            raise RecipeError("This recipe converts your own weights. Add checkpoint=PATH.")
        return self.file(next(iter(self.files)))

    def file(self, name: str) -> Path:
        """A file that the recipe lists under ``source.files``."""
        return self.fetch(name, self.files[name]["url"], sha256=self.files[name].get("sha256"))

    def fetch(
        self, name: str, url: str, *, sha256: str | None = None, md5: str | None = None
    ) -> Path:
        """Any other file. ``name`` is its path below the family's folder."""
        algorithm, expected = ("sha256", sha256) if sha256 else ("md5", md5)
        if self.local_folder and (self.local_folder / name).exists():
            path = self.local_folder / name
        elif url.startswith(_PACKAGE):
            path = _package_file(url.removeprefix(_PACKAGE))
        else:
            path = self.cache_folder / name
            if not path.is_file() or (expected and hash_file(path, algorithm) != expected):
                self._download(name, url, f"{algorithm}:{expected}" if expected else None)
        self.use(path, name)
        if expected and (found := hash_file(path, algorithm)) != expected:
            raise CheckpointError(
                f"{path} has the wrong checksum: {algorithm} {found}, expected {expected}. "
                f"Replace it with {url}, or pass it as checkpoint= if these are your own weights."
            )
        self.used[name] |= {"url": url, "pinned": expected is not None}
        return path

    def use(self, path: Path, name: str | None = None) -> Path:
        """Record a file that the converter found by itself, such as one in the user's folder."""
        if path.is_dir():
            raise CheckpointError(f"{path} is a folder. Give the checkpoint file inside it.")
        if not path.is_file():
            raise CheckpointError(f"{path} does not exist. Check the path.")
        if not path.stat().st_size:
            raise CheckpointError(f"{path} is empty. Download or copy it again.")
        if is_lfs_pointer(path):
            raise CheckpointError(
                f"{path} is a Git LFS pointer, not the weights. "
                "Run `git lfs pull` in its repository, or download the file itself."
            )
        self.used[name or path.name] = {"sha256": hash_file(path), "url": None, "pinned": False}
        return path

    def _download(self, name: str, url: str, checksum: str | None) -> None:
        """pooch writes to a temporary file, and renames it only if the checksum holds."""
        pooch = require("pooch", "export")
        pooch.get_logger().setLevel("WARNING")
        path = self.cache_folder / name
        logger.info(f"Downloading {url}")
        try:
            pooch.retrieve(
                url, checksum, path.name, path.parent, progressbar=os.isatty(2) and _has_tqdm()
            )
        except (OSError, ValueError) as error:
            place = (self.local_folder or self.cache_folder) / name
            raise DownloadError(
                f"Could not download {name} from {url}: {_cause(error)}. "
                f"Try again, or fetch it elsewhere and save it as {place}"
            ) from error


def _has_tqdm() -> bool:
    return importlib.util.find_spec("tqdm") is not None


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if "does not match the known hash" in str(error):
        return "the file that arrived has the wrong checksum"
    if type(error).__module__.startswith("requests"):
        return f"the connection failed ({type(error).__name__})"
    return first_line(error)


def _package_file(address: str) -> Path:
    """Locate a package's file without importing the package."""
    package, _, name = address.partition("/")
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise MissingExtraError(
            f'{package} is not installed. In a clone of speechzoo, run: pip install ".[export]"'
        )
    return Path(spec.submodule_search_locations[0]) / name
