"""What to say to someone who names an original where a bundle is wanted."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.errors import BundleError, install_hint

FindFile = Callable[[str], Path | None]
"""One of a folder's or a repository's files, by name. None if there is no such file."""

_STANZA = re.compile(r"stanfordnlp/stanza-(?P<lang>[\w-]+)", re.IGNORECASE)
_TRANSFORMERS_RECIPES = {"wav2vec2": "wav2vec2_custom", "whisper": "whisper_custom"}


class _TransformersConfig(msgspec.Struct):
    model_type: str


def refuse_ready_original(repo: str) -> None:
    """For a repository from which a ready model takes its weights. The Hub is not asked."""
    address = f"https://huggingface.co/{repo}/".lower()
    names = [name for name in ready_names() if _weights_address(name).startswith(address)]
    if stanza := _STANZA.fullmatch(repo):
        names = [f"stanza, with the language {stanza['lang']}"]
    if names:
        raise BundleError(
            f"{repo} is an original, and not a speechzoo bundle. Use the ready model {names[0]}, "
            "which runs these same weights."
        )


def refuse_exportable(source: str, find: FindFile) -> None:
    """For a folder or a repository that is laid out as an original of one of our families."""
    if recipe := _transformers_recipe(find):
        checkpoint = f'"{source}"' if " " in source else source
    elif _is_vocos(find):
        recipe, checkpoint = "vocos_custom", "FOLDER, with a folder that holds its files"
    else:
        return
    raise BundleError(
        f"{source} is an original, and not a speechzoo bundle. Export it once, which needs "
        f"PyTorch.\n{install_hint('export,reference')}\n"
        f"Then, in the folder that you work in: speechzoo-export model={recipe} "
        f"checkpoint={checkpoint}\nThe model is then called {recipe}."
    ) from None  # The Hub client's error, which may have led here, is not redacted.


def _weights_address(name: str) -> str:
    originals = Blueprint.named(name).originals
    return originals[0].url.lower() if originals else ""


def _transformers_recipe(find: FindFile) -> str | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        if path := find("config.json"):
            config = msgspec.json.decode(path.read_bytes(), type=_TransformersConfig)
            return _TRANSFORMERS_RECIPES.get(config.model_type)
    return None


def _is_vocos(find: FindFile) -> bool:
    path = find("config.yaml")
    return path is not None and b"vocos.heads." in path.read_bytes()
