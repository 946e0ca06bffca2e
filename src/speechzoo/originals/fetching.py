"""Finding one of the authors' files: on disk if it is there, else by a download that is checked."""

import importlib.util
import logging
from dataclasses import dataclass
from pathlib import Path

from speechzoo.errors import (
    CheckpointError,
    ChecksumError,
    DownloadError,
    MissingExtraError,
    first_line,
)
from speechzoo.files import hash_file, is_lfs_pointer
from speechzoo.originals.cache import building, cache_folder, checkpoints_folder

logger = logging.getLogger(__name__)

PACKAGE = "package:"


@dataclass(frozen=True)
class Original:
    """A file as its authors publish it.

    Attributes:
        name: Its path below the family's folder, in the cache and in `$SPEECHZOO_CHECKPOINTS`.
        url: A web address, or `package:PATH` for a file inside a Python package.
        checksum: By `algorithm`. Without one, any content is accepted.
        wheel: The requirement, such as `silero-vad==6.3`, whose wheel holds a `package:` file.
    """

    family: str
    name: str
    url: str
    checksum: str | None = None
    algorithm: str = "sha256"
    wheel: str | None = None

    @property
    def member(self) -> str | None:
        """The file's path inside its package's wheel, if it comes in one."""
        return self.url.removeprefix(PACKAGE) if self.url.startswith(PACKAGE) else None

    @property
    def address(self) -> str:
        return f"{self.member} in the wheel of {self.wheel}" if self.wheel else self.url

    def is_at(self, path: Path) -> bool:
        if not path.is_file():
            return False
        return self.checksum is None or hash_file(path, self.algorithm) == self.checksum


def fetch(original: Original) -> Path:
    """Look in `$SPEECHZOO_CHECKPOINTS`, an installed package and the cache; then download."""
    relative = Path(original.family, original.name)
    if (kept := checkpoints_folder()) and (kept / relative).exists():
        return _checked(original, kept / relative)
    if original.member:
        installed = _installed_file(original.member)
        if installed and original.is_at(installed):
            return installed
        if not original.wheel:
            if installed:
                return _checked(original, installed)
            package = original.member.partition("/")[0]
            raise MissingExtraError(f"{original.name} comes with {package}. Install that package.")
    cached = cache_folder() / relative
    if not original.is_at(cached):
        _download(original, cached, place=kept / relative if kept else cached)
    return cached


def check_holds_weights(path: Path) -> None:
    """Refuse what people commonly have in place of a checkpoint."""
    if path.is_dir():
        raise CheckpointError("{path} is a folder. Give the checkpoint file inside it.", path=path)
    if not path.is_file():
        raise CheckpointError("{path} does not exist. Check the path.", path=path)
    if not path.stat().st_size:
        raise CheckpointError("{path} is empty. Download or copy it again.", path=path)
    if is_lfs_pointer(path):
        raise CheckpointError(
            "{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository, "
            "or download the file itself.",
            path=path,
        )


def _checked(original: Original, path: Path) -> Path:
    """A user's own copy is never replaced or passed over, so a wrong one is an error."""
    check_holds_weights(path)
    if not original.is_at(path):
        raise CheckpointError(
            "{path} has the wrong checksum: {algorithm} {found}, expected {checksum}. Replace it "
            "with {address}. If these are your own weights, export them with checkpoint=.",
            path=path,
            algorithm=original.algorithm,
            found=hash_file(path, original.algorithm),
            checksum=original.checksum,
            address=original.address,
        )
    return path


def _installed_file(member: str) -> Path | None:
    """Locate a package's file without importing the package."""
    package, _, name = member.partition("/")
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        return None
    return Path(spec.submodule_search_locations[0]) / name


def _download(original: Original, target: Path, place: Path) -> None:
    """Only a whole file with the right checksum ever takes the name `target`."""
    try:
        with building(target) as scratch:
            if original.is_at(target):  # another process fetched it while this one waited
                return
            logger.info(f"Downloading {original.address}")
            arrived = _transfer(original, scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            arrived.replace(target)
    except DownloadError as error:
        raise type(error)(
            f"Could not download {original.name} from {original.address}: {error} "
            f"Or fetch it elsewhere, and save it as {place}"
        ) from None
    except OSError as error:
        raise DownloadError(
            f"Could not keep {original.name} in {cache_folder()}: "
            f"{error.strerror or first_line(error)}. "
            "Set SPEECHZOO_CACHE to a folder that you can write to, and that has room."
        ) from error


def _transfer(original: Original, folder: Path) -> Path:
    from speechzoo.originals import downloads  # its clients are slow to import

    if original.wheel and original.member:
        path = downloads.from_wheel(original.wheel, original.member, folder)
    elif address := downloads.HUB_FILE.fullmatch(original.url):
        path = downloads.from_hub(address["repo"], address["revision"], address["name"], folder)
    else:
        known_hash = original.checksum and f"{original.algorithm}:{original.checksum}"
        path = downloads.from_web(original.url, known_hash, folder)
    if not original.is_at(path):
        raise ChecksumError(downloads.WRONG_CHECKSUM)
    return path
