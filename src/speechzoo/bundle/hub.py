"""Bundles from the Hugging Face Hub: the client's own download and cache, then our SHA-256 check.

A revision is resolved to one commit, so that a bundle never mixes two versions. Each file is
checked whenever it is asked for, because the client compares only sizes, and those only once.
"""

import hashlib
import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError, RevisionNotFoundError

from speechzoo._version import __version__
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import Location, Outline
from speechzoo.bundle.manifest import CARD, MANIFEST, FileInfo, Manifest
from speechzoo.errors import BundleError, DownloadError, SpeechZooError
from speechzoo.files import atomic_output, expand_home
from speechzoo.notices import warn
from speechzoo.originals.hub_client import (
    CLIENT_ERRORS,
    explain,
    is_repo_id,
    is_revision,
    redacted_logs,
    retry,
)

logger = logging.getLogger(__name__)

__all__ = ["download"]

MAX_MANIFEST_BYTES = 10_000_000
_SHA1 = re.compile(r"[0-9a-f]{40}")


class HubBundle(Location):
    """A repository on the Hub. The first look at its manifest pins the commit."""

    def __init__(self, repo: str, revision: str | None = None) -> None:
        self.repo, self.revision = repo, revision
        self._downloaded: Path | None = None

    @cached_property
    def _snapshot(self) -> Bundle:
        return Bundle.open(download(self.repo, self.revision, only=()))

    @property
    def source(self) -> str:
        return f"{self.repo}@{self._snapshot.folder.name}"

    @property
    def outline(self) -> Outline:
        return Outline.of(self._snapshot.manifest)

    @property
    def is_on_disk(self) -> bool:
        return self.repo in dict(cached_bundles())

    def bundle(self, only: Collection[str] | None = None) -> Bundle:
        if self._downloaded and self._downloaded.is_dir():
            return Bundle.open(self._downloaded)
        folder = download(self.repo, self._snapshot.folder.name, only=only)
        if only is None:
            _remember(self.revision or "main", folder)
            self._downloaded = folder
        return Bundle.open(folder)


def download(
    repo: str, revision: str | None = None, *, only: Collection[str] | None = None
) -> Path:
    """Fetch a bundle, or find it in the cache, and return its folder there.

    Args:
        repo: ``OWNER/NAME``.
        revision: A branch, tag or commit; ``main`` by default. A full commit hash that is
            already cached needs no request.
        only: Fetch just the manifest and these files.
    """
    revision = "main" if revision is None else revision
    if not is_repo_id(repo):
        raise BundleError(f"{repo!r} is not a Hub id. Write OWNER/NAME.")
    if not isinstance(revision, str) or not is_revision(revision):
        raise BundleError(f"{revision!r} cannot name a branch, tag or commit. Give one, as text.")
    try:
        with redacted_logs():
            return _download(repo, revision, only)
    except SpeechZooError:
        raise
    except RevisionNotFoundError:
        raise DownloadError(
            f"{repo} has no branch, tag or commit {revision!r}. Check the revision."
        ) from None
    except CLIENT_ERRORS as error:  # not chained, since its text is not redacted
        raise DownloadError(f"Could not download {repo}: {explain(error, repo)}") from None


def cached_bundles() -> Iterator[tuple[str, Path]]:
    """The id and folder of each snapshot in the cache that has a manifest."""
    cache = expand_home(constants.HF_HUB_CACHE)
    for path in sorted(cache.glob(f"models--*/snapshots/*/{MANIFEST}")):
        yield path.parents[2].name.removeprefix("models--").replace("--", "/"), path.parent


def fetch_manifest(repo: str, commit: str, etag: str | None = None) -> Path:
    """One commit's manifest, in the folder of the cache in which its other files belong."""
    return _fetch(repo, commit, MANIFEST, lambda path: _is_as_served(path, etag))


def _download(repo: str, revision: str, only: Collection[str] | None) -> Path:
    try:
        commit, etag = _resolve(repo, revision)
        path = fetch_manifest(repo, commit, etag)
    except RemoteEntryNotFoundError:
        raise BundleError(
            f"{repo} is not a speechzoo bundle: it has no {MANIFEST} at {revision}. "
            "Give a repository that speechzoo-publish wrote."
        ) from None
    bundle = Bundle(path.parent, Manifest.parse(path.read_bytes(), f"The {MANIFEST} of {repo}"))
    files = {
        name: info
        for name, info in bundle.manifest.files.items()
        if name != CARD and (only is None or name in only)
    }
    missing = [info.size for name, info in files.items() if not bundle.path(name).is_file()]
    if missing and only is None and not constants.is_offline_mode():
        logger.info(f"Fetching {repo}: {len(missing)} files, {sum(missing) / 1e6:.1f} MB")
        # A card is often edited or removed on the Hub, and no answer depends on it.
        with suppress(RemoteEntryNotFoundError):
            _fetch(repo, commit, CARD, _is_as_served)
    for name, info in files.items():
        try:
            _fetch(repo, commit, name, _matches(info))
        except RemoteEntryNotFoundError:
            raise BundleError(
                f"{repo} lacks {name}, which its manifest lists. "
                "Try another revision, or ask its owner to publish it again."
            ) from None
    if only is None or _cached_commit(repo, revision) is None:
        _remember(revision, bundle.folder)
    return bundle.folder


def _resolve(repo: str, revision: str) -> tuple[str, str | None]:
    """The revision's commit and its manifest's hash, by the Hub's word; else the cached commit.

    `hf_hub_download` would fall back to the cache without a word, and fetch a file of any size.
    """
    cached = _cached_commit(repo, revision)
    if cached and (cached == revision or constants.is_offline_mode()):
        return cached, None
    url = hf_hub_url(repo, MANIFEST, revision=revision)
    try:
        found = get_hf_file_metadata(url, retry_on_errors=cached is None)
        if not _SHA1.fullmatch(found.commit_hash or ""):
            raise OSError("the server did not answer as the Hub does. Check HF_ENDPOINT")
    except (RemoteEntryNotFoundError, RevisionNotFoundError):
        raise
    except CLIENT_ERRORS as error:
        if cached is None:
            raise
        message = f"Using the cached {repo}, which may be out of date: {explain(error, repo)}"
        warn(message)
        return cached, None
    if (found.size or 0) > MAX_MANIFEST_BYTES:
        raise BundleError(
            f"{repo} is not a speechzoo bundle: its {MANIFEST} is larger than "
            f"{MAX_MANIFEST_BYTES // 10**6} MB. Give a repository that speechzoo-publish wrote."
        )
    return str(found.commit_hash), found.etag


def _cached_commit(repo: str, revision: str) -> str | None:
    path = try_to_load_from_cache(repo, MANIFEST, revision=revision)
    return Path(path).parent.name if isinstance(path, str) else None


def _remember(revision: str, snapshot: Path) -> None:
    """Point the cache's reference at a snapshot, so that the revision resolves offline.

    The client would do so at the first file, and an interrupted update would then hide the last
    whole version.
    """
    reference = snapshot.parents[1] / "refs" / revision
    if revision == snapshot.name:
        return
    with suppress(OSError, SpeechZooError):  # a read-only cache is still good to load from
        if not reference.is_file() or reference.read_bytes() != snapshot.name.encode():
            with atomic_output(reference, overwrite=True) as partial:
                partial.write_bytes(snapshot.name.encode())


def _fetch(repo: str, commit: str, name: str, is_sound: Callable[[Path], bool]) -> Path:
    """One file. A damaged copy, cached or fresh, is fetched once more."""

    def get(force: bool) -> Path:
        path = hf_hub_download(
            repo,
            name,
            revision=commit,
            force_download=force,
            library_name="speechzoo",
            library_version=__version__,
        )
        return Path(path)

    path = retry(lambda: get(False), _is_unretried)
    if is_sound(path):
        return path
    if not path.is_symlink():  # In a cache without links, client 1.31 would keep the old file.
        with suppress(OSError):
            path.unlink()
    try:
        path = retry(lambda: get(True))
    except CLIENT_ERRORS as error:
        raise DownloadError(
            f"The cached {name} of {repo} is damaged, and could not be fetched again: "
            f"{explain(error, repo)}"
        ) from None
    if is_sound(path):
        return path
    with suppress(OSError):  # other programs share the cache, and would take the file on trust
        if path.is_symlink():
            (path.parent / path.readlink()).unlink()
        path.unlink()
    raise DownloadError(
        f"{name} of {repo} arrived twice with the wrong checksum (SHA-256 or git hash). Either a "
        "proxy damages it or it was changed on the Hub: try another network or revision."
    )


def _is_unretried(error: Exception) -> bool:
    """The client repeats every passing fault of a download but a 5xx in place of the content."""
    return isinstance(error, HfHubHTTPError) and error.response.status_code >= 500


def _matches(expected: FileInfo) -> Callable[[Path], bool]:
    return lambda path: FileInfo.of(path) == expected


def _is_as_served(path: Path, etag: str | None = None) -> bool:
    """For a file that no manifest vouches for. A cache with links names it by the Hub's hash."""
    content = path.read_bytes()
    blob = path.readlink().name if path.is_symlink() else etag or ""
    if not _SHA1.fullmatch(blob):
        return True
    git_header = b"blob %d\0" % len(content)
    forms = (git_header + content, content)  # Some mirrors hash the bare content.
    return any(hashlib.sha1(form, usedforsecurity=False).hexdigest() == blob for form in forms)
