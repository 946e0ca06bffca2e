"""From a folder, a name or a Hub id to a bundle."""

import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.bundle.finding import Source, is_hub_id, local_bundle, local_bundles, search_folders
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import BundleError, install_hint
from speechzoo.files import expand_home
from speechzoo.tasks.ready import cached, prepare


def open_bundle(
    source: Source, revision: str | None = None, *, only: Sequence[str] | None = None
) -> Bundle:
    """Find a bundle: a folder, a name in the search folders, a ready model, or a Hub id.

    A ready model is prepared if this is its first use. A Hub id is downloaded: all of it, or the
    manifest and ``only`` these files.
    """
    found = locate(source, revision)
    if isinstance(found, Path):
        return Bundle.open(found)
    if isinstance(found, Blueprint):
        return prepare(found)
    from speechzoo.bundle.hub import download

    return Bundle.open(download(found, revision, only=only))


def locate(source: Source, revision: str | None = None) -> Path | Blueprint | str:
    """A bundle's folder, a ready model's blueprint, or a Hub id. Nothing is fetched or written.

    A bundle or a ready model wins over a plain folder of its name, such as a clone of the original.
    """
    found: Path | Blueprint | None = local_bundle(source)
    if found is None and os.fspath(source) in ready_names():
        found = Blueprint.named(os.fspath(source))
    if found is None and isinstance(source, str) and is_hub_id(source):
        return source
    if found is None:
        raise _not_found(source)
    if revision is not None:
        kind = "a local folder" if isinstance(found, Path) else "a ready model"
        raise BundleError(
            f"{os.fspath(source)} is {kind}, and a revision applies only to a Hub repository. "
            "Leave it out."
        )
    return found


def is_first_use(source: Source, revision: str | None = None) -> bool:
    """Whether this is a ready model or a Hub id of which the cache holds nothing yet."""
    found = locate(source, revision)
    if isinstance(found, Path):
        return False
    if isinstance(found, Blueprint):
        return cached(found) is None
    from speechzoo.bundle.hub import cached_bundles

    return found not in dict(cached_bundles())


def recipes_folder() -> Path:
    """Recipes are only data here, so that knowing them needs neither Hydra nor torch."""
    return Path(str(files("speechzoo_configs"))) / "model"


def recipe_names() -> list[str]:
    return sorted(path.stem for path in recipes_folder().glob("[!_]*.yaml"))


def how_to_export(recipe: str) -> str:
    """The commands that make the bundle of a recipe that has no ready model."""
    own_weights = " checkpoint=PATH" if recipe.endswith("_custom") else ""
    return (
        "Its shape differs from one checkpoint to the next, so it has no ready model. Export it "
        f"once, which needs PyTorch.\n{install_hint('export,reference')}\n"
        f"Then, in the folder that you work in: speechzoo-export model={recipe}{own_weights}"
    )


def _not_found(source: Source) -> BundleError:
    name, path = os.fspath(source), expand_home(source)
    if name in recipe_names():
        return BundleError(f"There is no bundle {name!r}. {how_to_export(name)}")
    if path.is_file():
        return BundleError(
            f"{path} is a file. Give the bundle's folder, which holds {MANIFEST}; "
            "speechzoo-export makes one from a checkpoint."
        )
    if path.is_dir():
        return BundleError(
            f"{path} is not a bundle: it has no {MANIFEST}. "
            "Give a folder that speechzoo-export or `speechzoo download` wrote."
        )
    local = [bundle.name for folder in search_folders() for bundle in local_bundles(folder)]
    choices = ", ".join(dict.fromkeys([*local, *ready_names()])) or "none"
    return BundleError(
        f"There is no bundle {name!r} (known by name: {choices}). Give one of those, a bundle's "
        f"folder or a Hub id, or export a recipe: speechzoo-export model={path.name or 'RECIPE'}"
    )
