"""What downloading and publishing share: the Hub client's call, and its errors in plain words.

No text from the client or the server reaches the user without passing through :func:`redact`.
"""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import constants, get_token, hf_hub_download
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    OfflineModeIsEnabled,
    OIDCError,
    RepositoryNotFoundError,
)
from huggingface_hub.utils import httpx, validate_repo_id  # type: ignore[attr-defined]

from speechzoo._version import __version__
from speechzoo.errors import first_line

# The client wraps a failed upload in RuntimeError, and a rejected card in ValueError.
CLIENT_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RuntimeError, OIDCError)
LOGIN = "run `hf auth login` or set HF_TOKEN"

_REVISION_PART = re.compile(r"[^\x00-\x20\x7f~^:?*\[\\./][^\x00-\x20\x7f~^:?*\[\\/]{0,199}")
_SECRETS = re.compile(
    r"""(?<=Bearer\ )\S+ | \bhf_[A-Za-z0-9]{20,}   # tokens
      | (?<=://)[^/\s@]+(?=@)                      # a password in an address
      | (?<=\w\?)[\w-]+=\S+                        # the signature of a storage address
    """,
    re.VERBOSE,
)
_LOGGERS = ("huggingface_hub.utils._http", "huggingface_hub.file_download")


def hub_file(
    repo: str,
    name: str,
    revision: str | None = None,
    *,
    again: bool = False,
    local_dir: Path | None = None,
) -> Path:
    """One file, in the client's cache or in `local_dir`. `again` passes over a cached copy."""
    with redacted_logs():
        path = hf_hub_download(
            repo,
            name,
            revision=revision,
            force_download=again,
            local_dir=local_dir,
            library_name="speechzoo",
            library_version=__version__,
        )
    return Path(path)


def is_repo_id(text: str) -> bool:
    """Whether this is ``OWNER/NAME`` by the Hub's rules."""
    try:
        validate_repo_id(text)
    except HFValidationError:
        return False
    return "/" in text and text.isascii()


def is_revision(text: str) -> bool:
    """Whether git allows this name. It also names a file of the cache, and cannot leave it."""
    parts_allowed = all(_REVISION_PART.fullmatch(part) for part in text.split("/"))
    return parts_allowed and not re.search(r"\.\.|@\{|\.$|\.lock$", text)


def redact(text: str) -> str:
    with suppress(*CLIENT_ERRORS):
        if token := get_token():
            for form in (token, ascii(token)[1:-1]):
                text = text.replace(form, "***")
    return _SECRETS.sub("***", text)


@contextmanager
def redacted_logs() -> Iterator[None]:
    """The client logs each of its own retries, with the address and the error."""

    def clean(record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage()), None
        return True

    loggers = [logging.getLogger(name) for name in _LOGGERS]
    for logger in loggers:
        logger.addFilter(clean)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(clean)


def status_of(error: BaseException) -> int | None:
    cause = _cause(error)
    return cause.response.status_code if isinstance(cause, HfHubHTTPError) else None


def is_transient(error: BaseException) -> bool:
    """Whether the same request may well succeed a moment later."""
    if status := status_of(error):
        return status in (408, 429) or status >= 500
    cause = _cause(error)
    faults = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)
    return isinstance(cause, (*faults, json.JSONDecodeError))  # a gateway's error page is not JSON


def explain(error: BaseException, repo: str) -> str:
    """The cause and the next step, to follow a colon."""
    cause, status = _cause(error), status_of(error)
    detail = _one_line(getattr(cause, "server_message", None) or "")
    answer = f"{status}: {detail}" if detail else str(status)
    if isinstance(cause, OfflineModeIsEnabled):
        return "the Hub client is in offline mode. Unset HF_HUB_OFFLINE."
    if isinstance(cause, GatedRepoError):
        return f"it is gated. Ask for access on its page, then {LOGIN}."
    if isinstance(cause, RepositoryNotFoundError):
        return (
            f"the Hub has no such repository, or does not show it to you ({status}). "
            f"Check the name; if it is private, {LOGIN}."
        )
    if status == 401:
        return f"the Hub did not accept the token ({answer}). With a valid one, {LOGIN}."
    if status == 403:
        return f"the Hub denied access ({answer}). Use a token that has the rights to {repo}."
    if status in (409, 412):
        return f"other commits keep arriving ({answer}). Try again when they have stopped."
    if status == 429:
        return f"the Hub is limiting requests ({answer}). Try again in a few minutes."
    if status == 404:
        return f"the Hub answered {answer}, so it has no such repository or file. Check the name."
    if status:
        step = "Try again later" if is_transient(error) else "Check the name and your rights"
        return f"the Hub answered {answer}. {step}."
    return _without_answer(cause)


def _without_answer(cause: BaseException) -> str:
    endpoint, text = redact(constants.ENDPOINT), _one_line(str(cause)) or type(cause).__name__
    if isinstance(cause, httpx.LocalProtocolError | UnicodeEncodeError):
        return f"the token holds characters that no token has. With a clean copy, {LOGIN}."
    if isinstance(cause, httpx.TransportError):
        return f"the connection to {endpoint} failed ({text}). Check the network, and try again."
    if isinstance(cause, json.JSONDecodeError):
        return f"{endpoint} did not answer as the Hub does. Check HF_ENDPOINT, or try again later."
    return f"{text}."


def _one_line(text: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in redact(text))
    return first_line(Exception(" ".join(printable.split()))) if printable.strip() else ""


def _cause(error: BaseException) -> BaseException:
    """The error from the network or the server, which the client often wraps in a vaguer one."""
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, httpx.HTTPError | OfflineModeIsEnabled):
            return link
        link = link.__cause__
    return error
