"""A bundle as pure TensorFlow: a module in memory, or a SavedModel that has been checked."""

import os
import shutil
from pathlib import Path

import tensorflow as tf
from numpy.typing import ArrayLike

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import Source
from speechzoo.bundle.manifest import LICENSE, MAIN_GRAPH, MANIFEST, GraphInfo
from speechzoo.bundle.parity import replay, worst
from speechzoo.bundle.report import Deviation
from speechzoo.bundle.session import Array, prepare_inputs
from speechzoo.errors import ExportError, UsageError, VerificationError
from speechzoo.files import atomic_folder, expand_home
from speechzoo.notices import warn
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import resolve
from speechzoo.tensorflow.translation import Function, Translator, translate_graph

_MARKER = "saved_model.pb"
_EXTRAS = "assets.extra"  # the format's place for files that TensorFlow itself does not read
_OWN_ENTRIES = {_MARKER, _EXTRAS, "assets", "variables", "fingerprint.pb"}


def as_module(source: Source, *, revision: str | None = None) -> tf.Module:
    """Translate a bundle into TensorFlow operations, through which gradients flow.

    Calling the module runs the main graph, with its input names, and returns its outputs by name.
    `module.graphs[name]` is any of the bundle's graphs. The weights are not trainable.
    """
    return _translate(resolve(source, revision).bundle())


def save(
    source: Source,
    folder: str | os.PathLike[str],
    *,
    revision: str | None = None,
    overwrite: bool = False,
) -> list[Deviation]:
    """Write `as_module(source)` as a SavedModel, which loads with TensorFlow alone.

    The main graph is the signature `serving_default`; any other keeps its name. The files are
    loaded again and compared with the bundle's stored outputs before they take their place.

    Returns:
        The worst deviation of each checked quantity.
    """
    target = expand_home(folder).resolve()
    _check_target(target, overwrite)
    bundle = resolve(source, revision).bundle()
    with tf.device("CPU"):  # a GPU would check in its own, lower precision
        module = _translate(bundle)
        with atomic_folder(target) as new:
            _write(module, bundle, new)
            deviations = _check(bundle, new)
    return deviations


def _translate(bundle: Bundle) -> tf.Module:
    manifest = bundle.manifest
    if MAIN_GRAPH not in manifest.graphs:
        raise ExportError(
            f"A {manifest.task} bundle needs Python between its graphs, so it cannot be pure "
            "TensorFlow. speechzoo.tensorflow.as_function runs it inside TensorFlow."
        )
    bundle.check(manifest.runtime_files)
    translator = Translator()
    graphs = {name: translate_graph(translator, bundle, name) for name in manifest.graphs}

    class Graphs(tf.Module):  # type: ignore[misc]
        __call__ = staticmethod(graphs[MAIN_GRAPH])

    module = Graphs()
    module.graphs, module.weights = graphs, list(translator.weights.values())
    module.__call__ = graphs[MAIN_GRAPH]  # Python looks on the class, a SavedModel on the object
    return module


def _signature_name(graph: str) -> str:
    return "serving_default" if graph == MAIN_GRAPH else graph


def _write(module: tf.Module, bundle: Bundle, folder: Path) -> None:
    signatures = {_signature_name(name): graph for name, graph in module.graphs.items()}
    tf.saved_model.save(module, str(folder), signatures)
    (folder / _EXTRAS).mkdir()
    for name in (MANIFEST, LICENSE):  # the weights' origin and licence go where the weights go
        if (bundle.folder / name).is_file():
            shutil.copyfile(bundle.folder / name, folder / _EXTRAS / name)


class _Signature:
    """One signature of a loaded SavedModel, as a task's graph."""

    def __init__(self, function: Function, info: GraphInfo) -> None:
        self._function, self._info = function, info

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        feed = prepare_inputs(self._info, arrays)
        outputs = self._function(**{name: tf.constant(array) for name, array in feed.items()})
        return {name: tensor.numpy() for name, tensor in outputs.items()}


def _check(bundle: Bundle, folder: Path) -> list[Deviation]:
    """Run the bundle's own task on the saved files, against the bundle's stored outputs."""
    saved, unchecked = tf.saved_model.load(str(folder)), set(bundle.manifest.graphs)

    def backend(name: str) -> _Signature:
        unchecked.discard(name)
        return _Signature(saved.signatures[_signature_name(name)], bundle.manifest.graphs[name])

    deviations = worst(replay(task_class(bundle.manifest.task)(bundle, backend)))
    if failed := [str(item) for item in deviations if not item.passed]:
        raise VerificationError(
            f"The SavedModel does not give the bundle's answers, so it was not written: "
            f"{'; '.join(failed)}. `speechzoo check` tells whether the bundle itself does."
        )
    if unchecked:
        warn(f"No stored output covers {', '.join(sorted(unchecked))}, so that is unchecked.")
    return deviations


def _check_target(target: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a place where something would be lost."""
    if not target.exists():
        return
    entries = {path.name for path in target.iterdir()} if target.is_dir() else None
    if entries is None or (entries and _MARKER not in entries):
        raise UsageError("{path} exists and is not a SavedModel. Give a new folder.", path=target)
    if others := sorted(entries - _OWN_ENTRIES):
        raise UsageError(
            "{path} also holds {other}. Move that out, or give a new folder.",
            path=target,
            other=others[0],
        )
    if entries and not overwrite:
        raise UsageError(
            "{path} holds a SavedModel. Give a new folder, or pass `overwrite`.",
            path=target,
            option="overwrite",
        )
