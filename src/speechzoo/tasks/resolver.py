"""From a folder, a name or a Hub id to a model, for `load`, commands, workers and pickles alike.

`resolve` says where a model is, and fetches no weights. A `ModelLoader` opens it, in any process.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar

from speechzoo.batch.hosting import HostedGraph, HostedLoader, is_guest
from speechzoo.bundle.blueprint import ready_names
from speechzoo.bundle.folder import Bundle, read_settings
from speechzoo.bundle.location import READY, LocalBundle, Location, Source
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.bundle.providers import Providers, is_accelerated, shortcuts
from speechzoo.bundle.session import Backend, OnnxBackend
from speechzoo.bundle.unconverted import refuse_exportable
from speechzoo.errors import BundleError, UsageError, install_hint
from speechzoo.files import expand_home
from speechzoo.tasks.ready import find_ready
from speechzoo.tasks.registry import TASKS, task_class
from speechzoo.tasks.trial import proven_backend

EXPORTS = Path("onnx_exports")

_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?", re.ASCII)

Model = TypeVar("Model")
_Settings = TypeVar("_Settings")


class WrongModelError(BundleError, UsageError):
    """A model that exists, and cannot do what was asked of it."""


def resolve(
    source: Source,
    revision: str | None = None,
    *,
    lang: str | None = None,
    package: str | None = None,
    processors: str | Sequence[str] | None = None,
) -> Location:
    """Find a bundle on this machine, a ready model or a Hub id, in that order.

    A language or a package asks for the ready model, whatever bundles have its name.
    """
    name = os.fspath(source)
    is_chosen = (lang, package, processors) != (None, None, None)
    location: Location
    if name.startswith(READY):
        ready, *stated = name.removeprefix(READY).split("/", maxsplit=3)
        choice = dict(zip(("lang", "package", "processors"), stated, strict=False))
        if lang is None:  # the rest narrows the language that the source states
            lang = choice.get("lang")
            package = package or choice.get("package")
            processors = processors or choice.get("processors")
        location = find_ready(ready, lang, package, processors)
    elif is_chosen:
        if name not in ready_names():
            raise WrongModelError(
                "`lang`, `package` and `processors` choose among ready models, and {source} is "
                "not one. Leave them out.",
                source=name,
                option="lang",
            )
        if lang is None and package is None and (folder := _local_folder(source)):
            raise WrongModelError(
                "{path} is your own bundle, whose processors are fixed. Leave out `processors`, "
                "or name the `lang` of a ready model.",
                path=folder,
                option="processors",
            )
        location = find_ready(name, lang, package, processors)
    elif folder := _local_folder(source):
        location = LocalBundle.at(folder)
    elif name in ready_names():
        location = find_ready(name)
    elif hub_id := _hub_id(source):
        from speechzoo.bundle.hub import HubBundle  # its client is slow to import

        return HubBundle(hub_id["repo"], hub_id["revision"] if revision is None else revision)
    else:
        raise _not_found(source)
    if revision is not None:
        raise WrongModelError(
            "A `revision` applies only to a Hub repository, and {source} is {kind}. Leave it out.",
            source=name,
            kind="a local folder" if isinstance(location, LocalBundle) else "a ready model",
            option="revision",
        )
    return location


@dataclass(frozen=True)
class ModelLoader(Generic[Model]):
    """Stands for a model until it is needed. Only `bundle` and `load` fetch any weights."""

    task: type[Model]
    location: Location
    providers: Providers = None

    def __post_init__(self) -> None:
        is_accelerated(self.providers)  # A malformed one is refused before any download.
        outline = self.location.outline
        if not issubclass(task_class(outline.task), self.task):
            fitting = [name for name in TASKS if issubclass(task_class(name), self.task)]
            raise WrongModelError(
                f"{outline.name} is a {outline.task} bundle, and this needs a "
                f"{' or '.join(fitting)} one. Name another model."
            )

    @property
    def name(self) -> str:
        return self.location.outline.name

    @property
    def identity(self) -> str:
        """Approximate results do not continue exact ones."""
        return "+".join([*sorted(shortcuts(self.providers)), self.location.outline.identity])

    @property
    def source(self) -> str:
        return self.location.source

    @property
    def locations(self) -> list[Location]:
        return [self.location]

    def settings(self, kind: type[_Settings]) -> _Settings:
        return read_settings(self.location.outline.settings, kind, self.source)

    @property
    def bundle(self) -> Bundle:
        return self.location.bundle()

    def load(self, threads: int | None = None) -> Model:
        bundle = self.bundle
        bundle.check(bundle.manifest.runtime_files)
        task = task_class(bundle.manifest.task)
        model: Model
        if is_guest.get():
            hosted = HostedLoader(self)
            model = task(bundle, partial(HostedGraph, hosted, threads)).opened_by(hosted, threads)
            return model
        backend_on = partial(OnnxBackend, bundle, threads, tune=task.tune_session)
        backend: Backend
        if is_accelerated(self.providers):
            backend = proven_backend(bundle, self.providers, backend_on)
        else:
            backend = backend_on(self.providers)
        model = task(bundle, backend).opened_by(self, threads)
        return model


def search_folders() -> list[Path]:
    """`./onnx_exports`, then the folders in `$SPEECHZOO_BUNDLES`."""
    listed = os.environ.get("SPEECHZOO_BUNDLES", "").split(os.pathsep)
    return [EXPORTS, *(expand_home(folder) for folder in listed if folder)]


def local_bundles(folder: Path = EXPORTS) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"[!.]*/{MANIFEST}"))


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


def _local_folder(source: Source) -> Path | None:
    """A plain folder of a model's name, such as a clone of the original, is passed over."""
    path = expand_home(source)
    candidates = (path, *(parent / path for parent in search_folders()))
    return next((folder for folder in candidates if (folder / MANIFEST).is_file()), None)


def _hub_id(source: Source) -> re.Match[str] | None:
    """`OWNER/NAME` or `OWNER/NAME@REVISION`, unless it is evidently a mistyped path."""
    if not isinstance(source, str):
        return None
    parent = Path(source).parent
    is_path = parent == EXPORTS or Path(source).exists() or local_bundles(parent)
    return None if is_path else _HUB_ID.fullmatch(source)


def _not_found(source: Source) -> BundleError:
    name, path = os.fspath(source), expand_home(source)
    if name in recipe_names():
        return BundleError(f"There is no bundle {name!r}. {how_to_export(name)}")
    if path.is_file():
        return BundleError(
            "{path} is a file. Give the bundle's folder, which holds {manifest}; "
            "speechzoo-export makes one from a checkpoint.",
            path=path,
            manifest=MANIFEST,
        )
    if path.is_dir():
        refuse_exportable(name, lambda file: path / file if (path / file).is_file() else None)
        return BundleError(
            "{path} is not a bundle: it has no {manifest}. "
            "Give a folder that speechzoo-export or `speechzoo download` wrote.",
            path=path,
            manifest=MANIFEST,
        )
    local = [bundle.name for folder in search_folders() for bundle in local_bundles(folder)]
    choices = ", ".join(dict.fromkeys([*local, *ready_names()])) or "none"
    return BundleError(
        f"There is no bundle {name!r} (known by name: {choices}). Give one of those, a bundle's "
        f"folder or a Hub id, or export a recipe: speechzoo-export model={path.name or 'RECIPE'}"
    )
