"""Making a Hub repository hold a bundle's files: all of them in one commit, or none.

Each attempt starts from what the repository holds then, and names that commit as its parent. So a
commit whose answer was lost is not made twice, and someone else's commit is never overwritten.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    RepoFile,
    get_session,
    get_token,
)
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

from speechzoo import __version__
from speechzoo.bundle import CARD, LICENSE, MANIFEST, hub_client
from speechzoo.bundle.hub import fetch_manifest
from speechzoo.bundle.hub_client import (
    CLIENT_ERRORS,
    LOGIN,
    explain,
    git_blob_id,
    is_transient,
    redact,
    redacted_logs,
    retry,
    status_of,
)
from speechzoo.errors import BundleError, PublishError, SpeechZooError

logger = logging.getLogger(__name__)

TIMEOUT = 120.0  # seconds of silence; the client's own default is to wait for ever
_BRANCH = "main"
_STARTER_FILES = {".gitattributes", ".gitignore", CARD, LICENSE}
_CONFLICT = (409, 412)


@dataclass(frozen=True)
class Destination:
    """The publishing keys of ``config.yaml``, which describes them."""

    repo: str
    tag: str | None = None
    private: bool = False
    move_tag: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class _Snapshot:
    """One commit, with each file's hash: SHA-256 for a large file, git's for a small one."""

    commit: str
    private: bool | None
    hashes: dict[str, str]

    def holds(self, name: str, content: bytes) -> bool:
        found = self.hashes.get(name, "")
        return found == (git_blob_id(content) if len(found) == 40 else sha256(content).hexdigest())


def check_token() -> None:
    with _reporting("the Hub", "Could not get a token"):
        if get_token() is None:
            raise PublishError(f"Publishing needs a Hub token that may write: {LOGIN}.")


def upload(files: Mapping[str, bytes], destination: Destination, summary: str) -> str:
    """Commit ``files``, tag them, and return the commit's address."""
    check_token()
    uploader = _Uploader(files, destination)
    repo, tag = destination.repo, destination.tag
    with _reporting(repo, f"Could not publish to {repo}"):
        commit = uploader.commit(summary)
    if tag is not None:
        with _reporting(repo, f"{repo} is published, but publish again to set the tag {tag}"):
            retry(lambda: uploader.tag(tag, commit), _is_worth_retrying)
    return redact(f"{uploader.api.endpoint}/{repo}/tree/{commit}")


def _is_worth_retrying(error: Exception) -> bool:
    return status_of(error) in _CONFLICT or is_transient(error)


@contextmanager
def _reporting(repo: str, failure: str) -> Iterator[None]:
    timeout = get_session().timeout
    try:
        with redacted_logs():
            yield
    except SpeechZooError:
        raise
    except CLIENT_ERRORS as error:  # not chained, since its text is not redacted
        raise PublishError(f"{failure}: {explain(error, repo)}") from None
    finally:
        get_session().timeout = timeout


class _Uploader:
    def __init__(self, files: Mapping[str, bytes], destination: Destination) -> None:
        self.files, self.destination, self.repo = files, destination, destination.repo
        self._api = HfApi(token=True, library_name="speechzoo", library_version=__version__)

    @property
    def api(self) -> HfApi:
        get_session().timeout = TIMEOUT  # the client replaces its session after a failed connection
        return self._api

    def commit(self, summary: str) -> str:
        """The commit that holds the files: a new one, unless the branch already has them."""
        first = current = retry(self._open_repository)
        self._check(first)
        for pause in (*hub_client.PAUSES, None):
            additions, deletions = self._changes(current)
            if not additions and not deletions:
                logger.info(
                    f"{self.repo} {'already ' if current is first else ''}holds this bundle."
                )
                return current.commit
            if any(current.hashes.get(name) != first.hashes.get(name) for name in self.files):
                raise PublishError(
                    f"Someone else changed the bundle in {self.repo} meanwhile (commit "
                    f"{current.commit[:8]}), and theirs was kept. To replace it, publish again."
                )
            # A .gitignore in the repository would silently keep files out of the commit.
            self.api.preupload_lfs_files(
                self.repo, additions, free_memory=False, gitignore_content="# ignore nothing\n"
            )
            try:
                made = self.api.create_commit(
                    self.repo,
                    [*additions, *deletions],
                    commit_message=summary,
                    parent_commit=current.commit,
                )
            except CLIENT_ERRORS as error:
                self._wait_or_raise(error, pause)
                current = retry(lambda: self._snapshot(_BRANCH))
                continue
            removed = ", ".join(deletion.path_in_repo for deletion in deletions)
            logger.info(
                f"Committed {len(additions)} files{f', and removed {removed}' if removed else ''}."
            )
            return made.oid
        raise AssertionError("the last attempt returns or raises")

    def tag(self, tag: str, commit: str) -> None:
        if (tagged := self._tagged(tag)) is not None:
            if tagged.commit == commit:
                return
            if not self.destination.move_tag:
                self._check_tag(tagged)
                logger.info(
                    f"The tag {tag} stays on {tagged.commit[:8]}, which holds this same bundle."
                )
                return
            logger.info(f"Moving the tag {tag} from {tagged.commit[:8]}.")
            self.api.delete_tag(self.repo, tag=tag)
        self.api.create_tag(self.repo, tag=tag, revision=commit)
        logger.info(f"Tagged {commit[:8]} as {tag}.")

    def _open_repository(self) -> _Snapshot:
        try:
            return self._snapshot(_BRANCH)
        except RepositoryNotFoundError:
            pass
        self.api.create_repo(self.repo, private=self.destination.private or None, exist_ok=True)
        return self._snapshot(_BRANCH)

    def _snapshot(self, revision: str) -> _Snapshot:
        info = self.api.model_info(self.repo, revision=revision, timeout=TIMEOUT)
        hashes = {
            entry.path: entry.lfs.sha256 if entry.lfs else entry.blob_id
            for entry in self.api.list_repo_tree(self.repo, recursive=True, revision=info.sha)
            if isinstance(entry, RepoFile)
        }
        return _Snapshot(str(info.sha), info.private, hashes)

    def _tagged(self, tag: str) -> _Snapshot | None:
        try:
            return self._snapshot(tag)
        except RevisionNotFoundError:
            return None

    def _check(self, current: _Snapshot) -> None:
        """Everything that can be refused is refused before the first byte is sent."""
        tag = self.destination.tag
        if self.destination.private and current.private is False:
            raise PublishError(
                f"{self.repo} exists and is public, so nothing was sent. Make it private in its "
                "settings, or leave out private=true."
            )
        if current.private and not self.destination.private:
            logger.info(f"{self.repo} is private, and stays so.")
        others = sorted(current.hashes.keys() - _STARTER_FILES)
        if others and MANIFEST not in others:
            self._check_overwrite(f"It holds {others[0]} and no {MANIFEST}.")
        if tag and not self.destination.move_tag and (tagged := retry(lambda: self._tagged(tag))):
            self._check_tag(tagged)

    def _check_tag(self, tagged: _Snapshot) -> None:
        if not all(tagged.holds(name, content) for name, content in self.files.items()):
            raise PublishError(
                f"The tag {self.destination.tag} of {self.repo} marks other files (commit "
                f"{tagged.commit[:8]}), and users may have pinned it. Choose a new tag, or add "
                "move_tag=true."
            )

    def _check_overwrite(self, reason: str) -> None:
        if not self.destination.overwrite:
            raise PublishError(
                f"{self.repo} is not a bundle that this speechzoo can replace. {reason} To publish "
                "there all the same, replacing files of the same names, add overwrite=true."
            )

    def _changes(
        self, current: _Snapshot
    ) -> tuple[list[CommitOperationAdd], list[CommitOperationDelete]]:
        """Only files that the earlier manifest lists are removed: the owner's others stay."""
        earlier: set[str] = set()
        if MANIFEST in current.hashes and not current.holds(MANIFEST, self.files[MANIFEST]):
            try:
                earlier = set(fetch_manifest(self.repo, current.commit).manifest.files)
            except BundleError as error:
                self._check_overwrite(str(error))
        stale = sorted((earlier & current.hashes.keys()) - self.files.keys())
        return (
            [
                CommitOperationAdd(name, content)
                for name, content in self.files.items()
                if not current.holds(name, content)
            ],
            [CommitOperationDelete(name) for name in stale],
        )

    def _wait_or_raise(self, error: Exception, pause: float | None) -> None:
        conflict = status_of(error) in _CONFLICT
        if pause is None and conflict:
            raise PublishError(
                f"Other commits keep arriving at {self.repo}, so ours was not made. Publish again "
                "when they have stopped."
            ) from None
        if pause is None or not _is_worth_retrying(error):
            raise error
        logger.info(
            f"{'The branch has moved' if conflict else 'The commit was not confirmed'}; retrying."
        )
        time.sleep(pause)
