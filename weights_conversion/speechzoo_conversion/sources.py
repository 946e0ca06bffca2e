"""A converter's files: found as those of ready models are, and remembered for the manifest."""

from collections.abc import Mapping
from pathlib import Path

from speechzoo.bundle.recipe import OriginalFile
from speechzoo.errors import CheckpointError, RecipeError
from speechzoo.files import hash_file
from speechzoo.originals.cache import cache_folder, checkpoints_folder
from speechzoo.originals.downloads import from_repository
from speechzoo.originals.fetching import Original, check_holds_weights, fetch
from speechzoo.originals.hub_client import is_repo_id
from speechzoo.records import read_record

__all__ = ["Sources"]


class Sources:
    """A converter's way to its files.

    A named file comes from ``$SPEECHZOO_CHECKPOINTS/<family>/``, else from the cache, else from
    its address. An address on the Hub is fetched by the Hub's client. ``package:module/path``
    names a file of a Python package.

    Attributes:
        used: For the manifest: the SHA-256 and address of each file that was handed out.
    """

    def __init__(
        self,
        family: str,
        files: Mapping[str, OriginalFile | Mapping[str, object]] | None = None,
        checkpoint: Path | None = None,
    ) -> None:
        self.family = family
        self.files = read_record(files or {}, dict[str, OriginalFile], "source.files")
        self.used: dict[str, OriginalFile] = {}
        self._given = checkpoint

    @property
    def checkpoint(self) -> Path | None:
        """The user's own file or folder, if they gave one. No checksum applies to it."""
        if self._given is not None and not self._given.exists():
            raise CheckpointError(f"The checkpoint {self._given} does not exist. Check the path.")
        return self._given

    @property
    def folder_name(self) -> str:
        """What messages call the original that `member` reads."""
        return str(self._given or "The released checkpoint")

    @property
    def local_folder(self) -> Path | None:
        root = checkpoints_folder()
        return root / self.family if root else None

    @property
    def cache_folder(self) -> Path:
        return cache_folder() / self.family

    def original(self) -> Path:
        """For a family of single files: the user's checkpoint, else the recipe's first file."""
        if self.checkpoint is not None:
            return self.use(self.checkpoint)
        if not self.files:
            raise RecipeError("This recipe converts your own weights. Add checkpoint=PATH.")
        return self.file(next(iter(self.files)))

    def member(self, name: str) -> Path | None:
        """For a family of folders: one of the original's files, or None if it has no such file.

        The checkpoint may be a folder, or ``OWNER/NAME`` on the Hub. Without a
        checkpoint, the recipe's files are the folder, which their names may begin with.
        """
        given = self._given
        if given is not None and not given.exists() and is_repo_id(given.as_posix()):
            path = from_repository(given.as_posix(), name)
            return path and self.use(path, name)
        if checkpoint := self.checkpoint:
            if not checkpoint.is_dir():
                raise CheckpointError(f"{checkpoint} is a file. Give the model's whole folder.")
            path = checkpoint / name
            return self.use(path, name) if path.exists() else None
        if not self.files:
            raise RecipeError(
                "This recipe converts your own weights. Add checkpoint=FOLDER, or "
                "checkpoint=OWNER/NAME for a model on the Hub."
            )
        listed = (key for key in self.files if Path(key).name == name)
        return next(map(self.file, listed), None)

    def file(self, name: str) -> Path:
        """A file that the recipe lists under ``source.files``."""
        listed = self.files[name]
        if listed.url is None:
            raise RecipeError(f"The recipe gives no url for {name}. Add one under source.files.")
        return self._fetch(
            Original(self.family, name, listed.url, listed.sha256, wheel=listed.wheel)
        )

    def fetch(
        self,
        name: str,
        url: str,
        *,
        sha256: str | None = None,
        md5: str | None = None,
        wheel: str | None = None,
    ) -> Path:
        """Any other file. ``name`` is its path below the family's folder."""
        algorithm = "md5" if md5 and not sha256 else "sha256"
        return self._fetch(Original(self.family, name, url, sha256 or md5, algorithm, wheel=wheel))

    def use(self, path: Path, name: str | None = None) -> Path:
        """Record a file that the converter found by itself, such as one in the user's folder."""
        check_holds_weights(path)
        self.used[name or path.name] = OriginalFile(hash_file(path))
        return path

    def _fetch(self, original: Original) -> Path:
        path = fetch(original)
        check_holds_weights(path)
        is_pinned = original.checksum is not None
        self.used[original.name] = OriginalFile(
            hash_file(path), original.url, is_pinned, original.wheel
        )
        return path
