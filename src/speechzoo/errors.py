"""The one family of errors. Each message names the cause and the next step."""

import importlib
import json
from types import ModuleType

from speechzoo.messages import Message


class SpeechZooError(Exception):
    """Base of every error that speechzoo raises on purpose. It takes a `Message`'s arguments."""

    def __init__(self, text: str, /, **fields: object) -> None:
        self.message = Message(text, **fields)
        super().__init__(self.message)
        self.path: str | None = self.message.path
        """The file that this is about, if it is about one."""
        self.option = self.message.option
        """The option that settles this, if one does."""


class InputError(SpeechZooError, ValueError):
    """Data or an argument that a model cannot take."""


class AudioError(InputError):
    """Audio that cannot be read, or that lies outside a model's limits."""


class UsageError(SpeechZooError, ValueError):
    """A command was called wrongly. Commands exit with status 2."""


class OptionError(InputError, UsageError):
    """A value of a method's option that no input could be processed with."""


class RecipeError(UsageError):
    """An unknown or malformed recipe, or a wrong override."""


class BundleError(SpeechZooError, ValueError):
    """A bundle that is missing, damaged, too new or made for another task."""


class CheckpointError(SpeechZooError, ValueError):
    """An original checkpoint that cannot be converted."""


class DownloadError(SpeechZooError, OSError):
    """A file could not be fetched, or arrived damaged."""


class ChecksumError(DownloadError):
    """A file arrived, and is not the one that was expected."""


class PublishError(SpeechZooError, RuntimeError):
    """A bundle may not be published, or the Hub refused it."""


class ProviderError(SpeechZooError, RuntimeError):
    """A requested onnxruntime execution provider is not usable."""


class ExportError(SpeechZooError, RuntimeError):
    """A network or graph could not be written in the requested format."""


class VerificationError(SpeechZooError, RuntimeError):
    """A graph does not give the expected answers."""


class MissingExtraError(SpeechZooError, ImportError):
    """An optional dependency is not installed."""


class SpeechZooWarning(UserWarning):
    """The result is right, and there is something that the caller should know of it."""


def require(module: str, extra: str, *, command: str | None = None) -> ModuleType:
    """Import an optional dependency, or raise one line that says how to install it.

    ``command`` replaces the usual install command, for a package that no extra can hold.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        hint = f"In a clone of speechzoo, run: {command}" if command else install_hint(extra)
        raise MissingExtraError(f"{error.name or module} is not installed. {hint}") from error


def install_hint(extras: str) -> str:
    """How to add extras to this installation, which came from a git address or from a clone."""
    from importlib import metadata

    installed = next(iter(metadata.distributions(name="speechzoo")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    if "vcs_info" not in origin:
        return f'In a clone of speechzoo, run: pip install ".[{extras}]"'
    vcs = origin["vcs_info"]
    address = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f'Run: pip install "speechzoo[{extras}] @ {address}"'


def first_line(error: BaseException) -> str:
    """Another library's error, cut to what fits inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(". ") if lines else type(error).__name__
