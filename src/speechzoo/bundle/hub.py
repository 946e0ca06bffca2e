"""Bundles from the Hub: its client's own download and cache, then our SHA-256 check."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import (
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import Location, Outline
from speechzoo.bundle.manifest import CARD, MANIFEST, FileInfo, Manifest
from speechzoo.bundle.unconverted import refuse_exportable, refuse_ready_original
from speechzoo.errors import BundleError, DownloadError, SpeechZooError
from speechzoo.files import expand_home
from speechzoo.notices import warn
from speechzoo.originals.hub_client import (
    CLIENT_ERRORS,
    explain,
    hub_file,
    is_repo_id,
    is_revision,
    redacted_logs,
    status_of,
)

logger = logging.getLogger(__name__)

MAX_MANIFEST_BYTES = 10_000_000


class HubBundle(Location):
    """A repository. The first look at its manifest pins a commit, so no two versions are mixed."""

    def __init__(self, repo: str, revision: str | None = None) -> None:
        self.repo, self.revision = repo, "main" if revision is None else revision
        if not is_repo_id(repo):
            raise BundleError(f"{repo!r} is not a Hub id. Write OWNER/NAME.")
        if not isinstance(self.revision, str) or not is_revision(self.revision):
            raise BundleError(
                f"{revision!r} cannot name a branch, tag or commit. Give one, as text."
            )
        self._downloaded: Bundle | None = None

    @property
    def source(self) -> str:
        return f"{self.repo}@{self._commit}"

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self._with_manifest().manifest)

    @property
    def is_on_disk(self) -> bool:
        return self._cached_commit() is not None

    def bundle(self, only: Collection[str] | None = None) -> Bundle:
        if self._downloaded and self._downloaded.folder.is_dir():
            return self._downloaded
        bundle = self._with_manifest()
        files = {name: info for name, info in bundle.manifest.files.items() if name != CARD}
        missing = [info.size for name, info in files.items() if not bundle.path(name).is_file()]
        if missing and only is None and not constants.is_offline_mode():
            logger.info(f"Fetching {self.repo}: {len(missing)} files, {sum(missing) / 1e6:.1f} MB")
            with suppress(*CLIENT_ERRORS):  # A card is often edited or removed on the Hub.
                hub_file(self.repo, CARD, self._commit)
        for name in files if only is None else files.keys() & only:
            self._fetch(name, files[name])
        if only is None:
            self._downloaded = bundle
        cached = self._cached_commit()
        if cached is None or (only is None and cached != self._commit):
            # Asked by name, the client points that name at this commit, for use offline. This
            # comes last, so that an interrupted update leaves the previous version in use.
            with suppress(*CLIENT_ERRORS):
                hub_file(self.repo, MANIFEST, self.revision)
        return bundle

    @cached_property
    def _commit(self) -> str:
        """The revision's commit by the Hub's word, or else the cached one."""
        cached = self._cached_commit()
        if cached and (cached == self.revision or constants.is_offline_mode()):
            return cached
        refuse_ready_original(self.repo)
        url = hf_hub_url(self.repo, MANIFEST, revision=self.revision)
        try:
            with self._reporting(MANIFEST), redacted_logs():
                found = get_hf_file_metadata(url, retry_on_errors=cached is None)
                if not found.commit_hash:
                    raise OSError("the server did not answer as the Hub does. Check HF_ENDPOINT")
        except DownloadError as error:
            if cached is None:
                raise
            warn(f"Using the cached {self.repo}, which may be out of date. {error}")
            return cached
        if (found.size or 0) > MAX_MANIFEST_BYTES:
            raise BundleError(
                f"{self.repo} is not a speechzoo bundle: its {MANIFEST} is larger than "
                f"{MAX_MANIFEST_BYTES // 10**6} MB. Give a repository that speechzoo-publish wrote."
            )
        return found.commit_hash

    def _cached_commit(self) -> str | None:
        path = try_to_load_from_cache(self.repo, MANIFEST, revision=self.revision)
        return Path(path).parent.name if isinstance(path, str) else None

    def _with_manifest(self) -> Bundle:
        with self._reporting(MANIFEST):
            path = hub_file(self.repo, MANIFEST, self._commit)
        manifest = Manifest.parse(path.read_bytes(), f"The {MANIFEST} of {self.repo}")
        return Bundle(path.parent, manifest)

    def _fetch(self, name: str, expected: FileInfo) -> None:
        """The client compares only sizes, and only once. A damaged copy is fetched again."""
        for again in (False, True):
            with self._reporting(name):
                if FileInfo.of(hub_file(self.repo, name, self._commit, again=again)) == expected:
                    return
        raise DownloadError(
            f"{name} of {self.repo} does not have the SHA-256 in its manifest. Clear it with "
            f"`hf cache rm model/{self.repo}`, then try another network or revision."
        )

    def _find(self, name: str) -> Path | None:
        with suppress(*CLIENT_ERRORS):
            return hub_file(self.repo, name, self.revision)
        return None

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        """The client's errors are not chained, since their text is not redacted."""
        try:
            yield
        except SpeechZooError:
            raise
        except RevisionNotFoundError:
            raise BundleError(
                f"{self.repo} has no branch, tag or commit {self.revision!r}. Check the revision."
            ) from None
        except CLIENT_ERRORS as error:
            # By status, since a mirror's 404 lacks the header by which the client names it.
            is_absent = status_of(error) == 404 and not isinstance(error, RepositoryNotFoundError)
            if is_absent and name == MANIFEST:
                refuse_exportable(self.repo, self._find)
            if isinstance(error, RemoteEntryNotFoundError):
                raise BundleError(
                    f"{self.repo} is not a speechzoo bundle: it lacks {name} at {self.revision}. "
                    "Give a repository that speechzoo-publish wrote, or another revision."
                ) from None
            raise DownloadError(
                f"Could not download {name} of {self.repo}: {explain(error, self.repo)}"
            ) from None


def cached_bundles() -> Iterator[tuple[str, Path]]:
    """The id and folder of each snapshot in the cache that has a manifest."""
    cache = expand_home(constants.HF_HUB_CACHE)
    for path in sorted(cache.glob(f"models--*/snapshots/*/{MANIFEST}")):
        yield path.parents[2].name.removeprefix("models--").replace("--", "/"), path.parent
