"""A blueprint and the authors' files to a bundle's graphs and manifest, with no PyTorch."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from speechzoo._version import __version__
from speechzoo.bundle.blueprint import Blueprint, Slot
from speechzoo.bundle.describe import (
    graph_metadata,
    port_metadata,
    unrecognised_note,
    unstated_license,
)
from speechzoo.bundle.embedding import fold, with_metadata, write_graph
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import LICENSE, PROBES, FileInfo, GraphInfo, Manifest
from speechzoo.bundle.recipe import Origin
from speechzoo.bundle.session import Array
from speechzoo.errors import CheckpointError, install_hint
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.originals.mapping import check_fit, remap
from speechzoo.probes import Case, load_cases
from speechzoo.records import Json, plain
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.open_sizes import Resize, fit, resize_model, resize_ports
from speechzoo_conversion.sources import Sources


@dataclass(frozen=True)
class _Graph:
    """One graph of the bundle, and the tensors that its folding reads."""

    info: GraphInfo
    body: bytes
    folding: bytes
    tensors: Mapping[str, Array]


def write_unverified(blueprint: Blueprint, checkpoint: Path | None, folder: Path) -> Bundle:
    """Write the graphs, the assets and the licence. The manifest is returned and not written."""
    plan, recipe = blueprint.plan, blueprint.recipe
    sources = Sources(recipe.family, recipe.source.files, checkpoint)
    conversion = _by_table(blueprint, sources) if plan.rules else _call(recipe.converter, sources)
    origin, terms = _origin(recipe.source, sources, conversion), plan.license
    assets = {name: blueprint.path(name).read_bytes() for name in (*plan.assets, LICENSE)}
    assets |= conversion.assets
    if conversion.released is False:
        terms, text = unstated_license(unrecognised_note(terms.id))
        assets[LICENSE] = text.encode()

    if plan.parts:
        metadata = graph_metadata(recipe, origin, terms, plan.precision)
        graphs = {
            name: _part(blueprint, conversion, name, metadata) for name in conversion.part_files
        }
        recipe = replace(recipe, network=(recipe.network or {}) | plain(conversion.hyperparameters))
    elif conversion.graphs:
        graphs = {}
    else:
        graphs = _whole_network(blueprint, conversion)

    folder.mkdir(parents=True, exist_ok=True)
    for graph in graphs.values():
        write_graph(folder / graph.info.file, graph.body, fold(graph.folding, graph.tensors))
    for name, content in assets.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    names = sorted([*(graph.info.file for graph in graphs.values()), *assets])
    manifest = Manifest(
        speechzoo_version=__version__,
        name=plan.name,
        task=recipe.task,
        precision=plan.precision,
        source=origin,
        license=terms,
        settings=plain(conversion.settings),
        notes=plan.notes | plain(conversion.notes),
        recipe=recipe,
        graphs={name: graph.info for name, graph in graphs.items()} | dict(conversion.graphs),
        files={name: FileInfo.of(folder / name) for name in names},
    )
    return Bundle(folder, manifest)


def probe_cases(blueprint: Blueprint, manifest: Manifest) -> list[Case]:
    """The blueprint's own probes or, if they depend on the files, new ones with no answers."""
    if PROBES in blueprint.plan.files:
        return load_cases(blueprint.path(PROBES))
    return [(probe, {}) for probe in _call(blueprint.recipe.probes, manifest.settings)]


def _call(block: Json | None, argument: object) -> Any:
    """Run a function that the recipe names. Only a blueprint in the package gives that recipe."""
    options = dict(block or {})
    return pkgutil.resolve_name(options.pop("_target_"))(argument, **options)


def _whole_network(blueprint: Blueprint, conversion: Conversion) -> dict[str, _Graph]:
    plan = blueprint.plan
    if not plan.rules and plain(conversion.hyperparameters) != plan.hyperparameters:
        raise CheckpointError(
            "{path} holds another network than the ready {name}. "
            "Export it: {command} checkpoint=PATH",
            path=conversion.original,
            name=blueprint.name,
            command=blueprint.export_command,
        )
    tensors = _fit_slots(conversion.state_dict, plan.slots, conversion.original)
    return {
        name: _Graph(info, blueprint.body(name), blueprint.folding(name), tensors)
        for name, info in plan.graphs.items()
    }


def _part(
    blueprint: Blueprint, conversion: Conversion, name: str, metadata: Mapping[str, str]
) -> _Graph:
    """The graph of one of the converter's parts, at its sizes and under its name."""
    path, arguments = conversion.part_files[name], plain(conversion.hyperparameters)["parts"][name]
    fitting, resize = _choose_part(blueprint, arguments, path)
    slots = {
        key: Slot(slot.dtype, [resize(size) for size in slot.shape])
        for key, slot in blueprint.plan.parts[fitting].slots.items()
    }
    tensors = _fit_slots(conversion.state_of(name), slots, path)
    info = _renamed(resize_ports(blueprint.plan.graphs[fitting], resize), fitting, name)
    body = resize_model(blueprint.body(fitting), resize)
    return _Graph(
        info=info,
        body=with_metadata(body, {**metadata, **port_metadata(info), **info.metadata}),
        folding=resize_model(blueprint.folding(fitting), resize),
        tensors={f"{fitting}.{key}": tensor for key, tensor in tensors.items()},
    )


def _choose_part(blueprint: Blueprint, arguments: Json, path: Path) -> tuple[str, Resize]:
    for name, part in blueprint.plan.parts.items():
        if resize := fit(part, arguments):
            return name, resize
    raise CheckpointError(
        "{path} holds a network of a kind that no ready model has. Export it once, which needs "
        "PyTorch.\n{install}\nThen, in the folder that you work in: {command}",
        path=path,
        install=install_hint("export,reference"),
        command=blueprint.export_command,
    )


def _renamed(graph: GraphInfo, old: str, new: str) -> GraphInfo:
    """An input's description may name the assets that go with its graph."""
    inputs = [replace(port, doc=port.doc.replace(f"{old}.", f"{new}.")) for port in graph.inputs]
    return replace(graph, file=f"{new}.onnx", inputs=inputs)


def _by_table(blueprint: Blueprint, sources: Sources) -> Conversion:
    """Apply the converter's table to the files' tensors. A checkpoint stands for the first file."""
    plan = blueprint.plan
    original = sources.original()
    tensors = read_tensors(original, plan.tensors_key)
    for name in plan.originals[1:]:
        tensors |= read_tensors(sources.file(name))
    rules = [rule.as_rule() for rule in plan.rules]
    state = remap(tensors, rules, str(original))
    return Conversion(original=original, state_dict=state, settings=plan.settings)


def _fit_slots(state: Mapping[str, Any], slots: Mapping[str, Slot], path: Path) -> dict[str, Array]:
    """The tensors in the slots' types, taken as strictly as an export loads them."""
    tensors = {key: np.asarray(tensor) for key, tensor in state.items()}
    check_fit(
        found={key: tensor.shape for key, tensor in tensors.items()},
        wanted={key: slot.shape for key, slot in slots.items()},
        not_finite=[key for key, tensor in tensors.items() if not np.isfinite(tensor).all()],
        origin=str(path),
    )
    return {key: np.asarray(tensors[key], slot.dtype, order="C") for key, slot in slots.items()}


def _origin(stated: Origin, sources: Sources, conversion: Conversion) -> Origin:
    """The weights are the released ones if each file is, byte for byte, one that is pinned."""
    used = replace(stated, files=dict(sources.used))
    if conversion.released:  # by a catalogue's checksums
        return used
    if conversion.released is False or not set(used.checksums) <= set(stated.checksums):
        return replace(used, released=False, revision=None)
    files = {
        name: replace(file, pinned=True)
        for name, file in (stated.files or {}).items()
        if file.sha256 in used.checksums
    }
    return replace(stated, files=files)
