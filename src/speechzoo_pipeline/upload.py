"""Making a Hub repository hold a bundle: all of its files in one commit, or none.

The Hub client uploads, leaves out unchanged files and makes the commit. What is here decides
whether it may, and repeats the requests that the client gives up on at the first fault.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from huggingface_hub import (
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    get_session,
    get_token,
)
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

from speechzoo import __version__
from speechzoo.bundle.manifest import CARD, LICENSE, MANIFEST, Manifest
from speechzoo.errors import BundleError, PublishError, SpeechZooError
from speechzoo.originals.hub_client import (
    CLIENT_ERRORS,
    LOGIN,
    explain,
    hub_file,
    is_transient,
    redact,
    redacted_logs,
    status_of,
)

logger = logging.getLogger(__name__)

TIMEOUT = 120.0  # seconds of silence; the client's own default is to wait for ever
_BRANCH = "main"
_STARTER_FILES = {".gitattributes", ".gitignore", CARD, LICENSE}
_CONFLICT = (409, 412)
_PAUSES = (0.5, 2.0, 6.0)  # seconds before each further attempt
_T = TypeVar("_T")


@dataclass(frozen=True)
class Destination:
    """The publishing keys of `config.yaml`, which describes them."""

    repo: str
    tag: str | None = None
    private: bool = False
    move_tag: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class _Snapshot:
    """One commit. Its manifest has the hash of every file, and so stands for the whole bundle."""

    commit: str
    private: bool | None
    files: set[str]
    manifest: bytes | None


def check_token() -> None:
    with _reporting("the Hub", "Could not get a token"):
        if get_token() is None:
            raise PublishError(f"Publishing needs a Hub token that may write: {LOGIN}.")


def upload(files: Mapping[str, bytes], destination: Destination, summary: str) -> str:
    """Commit `files`, tag them, and return the commit's address."""
    check_token()
    uploader = _Uploader(files, destination)
    repo, tag = destination.repo, destination.tag
    with _reporting(repo, f"Could not publish to {repo}"):
        commit = uploader.commit(summary)
    if tag is not None:
        with _reporting(repo, f"{repo} is published, but publish again to set the tag {tag}"):
            _retry(lambda: uploader.tag(tag, commit), _is_worth_retrying)
    return redact(f"{uploader.api.endpoint}/{repo}/tree/{commit}")


def _retry(call: Callable[[], _T], when: Callable[[Exception], bool] = is_transient) -> _T:
    """The client repeats a failed download by itself, but no commit or tag."""
    for pause in _PAUSES:
        try:
            return call()
        except CLIENT_ERRORS as error:
            if not when(error):
                raise
        time.sleep(pause)
    return call()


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
        start = _retry(self._open_repository)
        self._check_destination(start)
        stale = self._stale_files(start)
        additions = [CommitOperationAdd(name, content) for name, content in self.files.items()]
        # A .gitignore in the repository would silently keep files out of the commit.
        self.api.preupload_lfs_files(
            self.repo, additions, free_memory=False, gitignore_content="# ignore nothing\n"
        )

        operations: list[CommitOperation] = [*additions, *map(CommitOperationDelete, stale)]

        def commit_on_head() -> str:
            head = self._snapshot(_BRANCH)
            if head.manifest == start.manifest:
                return self.api.create_commit(
                    self.repo, operations, commit_message=summary, parent_commit=head.commit
                ).oid
            if self._holds_bundle(head):  # An earlier attempt arrived, and its answer was lost.
                return head.commit
            raise PublishError(
                f"Someone else changed the bundle in {self.repo} meanwhile (commit "
                f"{head.commit[:8]}), and theirs was kept. To replace it, publish again."
            )

        commit = _retry(commit_on_head, _is_worth_retrying)
        if stale:
            logger.info(f"The commit removed {', '.join(stale)}.")
        return commit

    def tag(self, tag: str, commit: str) -> None:
        if (tagged := self._tagged(tag)) is not None:
            if tagged.commit == commit:
                return
            if not self.destination.move_tag:
                self._check_tag(tagged)
                logger.info(f"The tag {tag} stays on {tagged.commit[:8]}, which holds this bundle.")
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
        commit = str(info.sha)
        files = set(self.api.list_repo_files(self.repo, revision=commit))
        manifest = hub_file(self.repo, MANIFEST, commit).read_bytes() if MANIFEST in files else None
        return _Snapshot(commit, info.private, files, manifest)

    def _tagged(self, tag: str) -> _Snapshot | None:
        try:
            return self._snapshot(tag)
        except RevisionNotFoundError:
            return None

    def _holds_bundle(self, snapshot: _Snapshot) -> bool:
        return snapshot.manifest == self.files[MANIFEST]

    def _check_destination(self, head: _Snapshot) -> None:
        """Everything that can be refused is refused before the first byte is sent."""
        if self.destination.private and head.private is False:
            raise PublishError(
                f"{self.repo} exists and is public, so nothing was sent. Make it private in its "
                "settings, or leave out private=true."
            )
        if head.private and not self.destination.private:
            logger.info(f"{self.repo} is private, and stays so.")
        others = sorted(head.files - _STARTER_FILES)
        if others and head.manifest is None:
            self._check_overwrite(f"It holds {others[0]} and no {MANIFEST}.")
        tag = self.destination.tag
        if tag and not self.destination.move_tag and (tagged := _retry(lambda: self._tagged(tag))):
            self._check_tag(tagged)

    def _check_tag(self, tagged: _Snapshot) -> None:
        if not self._holds_bundle(tagged):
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

    def _stale_files(self, head: _Snapshot) -> list[str]:
        """What only the earlier bundle had. The owner's other files stay."""
        if head.manifest is None:
            return []
        try:
            earlier = Manifest.parse(head.manifest, f"The {MANIFEST} of {self.repo}")
        except BundleError as error:
            self._check_overwrite(str(error))
            return []
        return sorted((earlier.files.keys() & head.files) - self.files.keys())
