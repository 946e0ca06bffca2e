"""A blueprint and the authors' files to a bundle's graphs and manifest, with no PyTorch."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from speechzoo._version import __version__
from speechzoo.bundle.blueprint import Blueprint, Slot
from speechzoo.bundle.embedding import fold, write_graph
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import LICENSE, FileInfo, Manifest
from speechzoo.bundle.recipe import Origin
from speechzoo.bundle.session import Array
from speechzoo.errors import CheckpointError
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.originals.mapping import check_fit, remap
from speechzoo.records import plain
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.sources import Sources


def write_unverified(blueprint: Blueprint, checkpoint: Path | None, folder: Path) -> Bundle:
    """Write the graphs, the assets and the licence. The manifest is returned and not written."""
    plan, recipe = blueprint.plan, blueprint.recipe
    sources = Sources(recipe.family, recipe.source.files, checkpoint)
    convert = _by_table if plan.rules else _by_converter
    conversion = convert(blueprint, sources)
    tensors = _fit_slots(conversion, plan.slots)

    folder.mkdir(parents=True, exist_ok=True)
    for name, graph in plan.graphs.items():
        weights = fold(blueprint.folding(name), tensors)
        write_graph(folder / graph.file, blueprint.body(name), weights)
    shipped = {name: blueprint.path(name).read_bytes() for name in (*plan.assets, LICENSE)}
    assets = {**shipped, **conversion.assets}
    for name, content in assets.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    names = sorted([*(graph.file for graph in plan.graphs.values()), *assets])
    manifest = Manifest(
        speechzoo_version=__version__,
        name=plan.name,
        task=recipe.task,
        precision=plan.precision,
        source=_origin(recipe.source, sources),
        license=plan.license,
        settings=plain(conversion.settings),
        notes=plan.notes | plain(conversion.notes),
        recipe=recipe,
        graphs=plan.graphs,
        files={name: FileInfo.of(folder / name) for name in names},
    )
    return Bundle(folder, manifest)


def _by_converter(blueprint: Blueprint, sources: Sources) -> Conversion:
    """Run the export's own converter. Only a blueprint in the package can name it."""
    options = dict(blueprint.recipe.converter or {})
    conversion: Conversion = pkgutil.resolve_name(options.pop("_target_"))(sources, **options)
    if plain(conversion.hyperparameters) != blueprint.plan.hyperparameters:
        raise CheckpointError(
            "{path} holds another network than the ready {name}. "
            "Export it: speechzoo-export model={recipe} checkpoint=PATH",
            path=conversion.original,
            name=blueprint.name,
            recipe=blueprint.recipe.name,
        )
    return conversion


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


def _fit_slots(conversion: Conversion, slots: Mapping[str, Slot]) -> dict[str, Array]:
    """The tensors in the slots' types, taken as strictly as an export loads them."""
    tensors = {key: np.asarray(tensor) for key, tensor in conversion.state_dict.items()}
    check_fit(
        found={key: tensor.shape for key, tensor in tensors.items()},
        wanted={key: slot.shape for key, slot in slots.items()},
        not_finite=[key for key, tensor in tensors.items() if not np.isfinite(tensor).all()],
        origin=str(conversion.original),
    )
    return {key: np.asarray(tensors[key], slot.dtype, order="C") for key, slot in slots.items()}


def _origin(stated: Origin, sources: Sources) -> Origin:
    """The weights are the released ones if each file is, byte for byte, one that is pinned."""
    used = replace(stated, files=dict(sources.used))
    if not set(used.checksums) <= set(stated.checksums):
        return replace(used, released=False, revision=None)
    files = {
        name: replace(file, pinned=True)
        for name, file in (stated.files or {}).items()
        if file.sha256 in used.checksums
    }
    return replace(stated, files=files)
