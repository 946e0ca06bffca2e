"""From a folder, a name or a Hub id to a model that is ready to run."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speechzoo.bundle import MANIFEST, Bundle
from speechzoo.errors import BundleError
from speechzoo.files import expand_home
from speechzoo.session import OnnxBackend, Provider
from speechzoo.tasks import task_class

EXPORTS = Path("onnx_exports")
Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def load(
    source: Source,
    revision: str | None = None,
    threads: int | None = None,
    providers: Provider | Sequence[Provider] | None = None,
) -> Any:
    """Open a bundle and return its task: an object that is safe to share between threads.

    Args:
        source: A bundle folder, the name of one under ``./onnx_exports``, or ``OWNER/NAME`` on
            the Hugging Face Hub, tried in that order.
        revision: A branch, tag or commit of the Hub repository.
        threads: CPU threads for one call; all cores by default.
        providers: onnxruntime execution providers, as names or ``(name, options)`` pairs. The
            CPU by default. One that is not usable is an error.
    """
    bundle = open_bundle(source, revision)
    task = task_class(bundle.manifest.task)
    bundle.check(bundle.manifest.runtime_files)
    model = task(bundle, OnnxBackend(bundle, threads, providers, task.tune_session))
    if len(bundle.manifest.graphs) == 1:  # several graphs are opened as each is first needed
        model.graph(*bundle.manifest.graphs)
    return model


def open_bundle(
    source: Source, revision: str | None = None, *, only: Sequence[str] | None = None
) -> Bundle:
    """Find a bundle. For a Hub id, download it: all of it, or the manifest and ``only`` these."""
    if folder := _local_folder(source):
        if revision is not None:
            raise BundleError(
                f"{folder} is a local folder, and a revision applies only to a Hub repository. "
                "Leave it out."
            )
        return Bundle.open(folder)
    if isinstance(source, str) and _is_hub_id(source):
        from speechzoo.hub import download

        return Bundle.open(download(source, revision, only=only))
    path = expand_home(source)
    if path.is_file():
        raise BundleError(
            f"{path} is a file. Give the bundle's folder, which holds {MANIFEST}; "
            "speechzoo-export makes one from a checkpoint."
        )
    found = ", ".join(folder.name for folder in local_bundles()) or "none"
    raise BundleError(
        f"There is no bundle {os.fspath(source)!r} (in ./{EXPORTS}: {found}). Give a bundle "
        f"folder or a Hub id, or export a recipe: speechzoo-export model={path.name or 'RECIPE'}"
    )


def local_bundles(folder: Path = EXPORTS) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"[!.]*/{MANIFEST}"))


def _local_folder(source: Source) -> Path | None:
    """A bundle wins over a plain folder of the same name, such as a clone of the original."""
    path = expand_home(source)
    for folder in (path, EXPORTS / path):
        if (folder / MANIFEST).is_file():
            return folder.absolute()
    return path if path.is_dir() else None


def _is_hub_id(source: str) -> bool:
    """``OWNER/NAME``, unless it is evidently a mistyped path."""
    owner = Path(source).parent
    local = owner == EXPORTS or Path(source).exists() or bool(local_bundles(owner))
    return bool(_HUB_ID.fullmatch(source)) and not local
