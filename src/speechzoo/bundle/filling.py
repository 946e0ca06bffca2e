"""A blueprint and the authors' file to a bundle's graphs and manifest, with no PyTorch."""

import shutil
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from speechzoo._version import __version__
from speechzoo.bundle.blueprint import Blueprint, Plan
from speechzoo.bundle.embedding import fold, write_graph
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import LICENSE, FileInfo, Manifest
from speechzoo.bundle.recipe import Origin, OriginalFile
from speechzoo.bundle.session import Array
from speechzoo.files import hash_file
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.originals.mapping import check_fit, remap


def write_unverified(blueprint: Blueprint, weights: Path, folder: Path) -> Bundle:
    """Write the graphs, the assets and the licence. The manifest is returned and not written."""
    plan, recipe = blueprint.plan, blueprint.recipe
    tensors = _read_slots(plan, weights)
    folder.mkdir(parents=True, exist_ok=True)
    for name, graph in plan.graphs.items():
        write_graph(
            folder / graph.file, blueprint.body(name), fold(blueprint.folding(name), tensors)
        )
    for name in (*plan.assets, LICENSE):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(blueprint.path(name), folder / name)

    names = sorted([*(graph.file for graph in plan.graphs.values()), *plan.assets, LICENSE])
    manifest = Manifest(
        speechzoo_version=__version__,
        name=plan.name,
        task=recipe.task,
        precision=plan.precision,
        source=_origin(blueprint, weights),
        license=plan.license,
        settings=plan.settings,
        notes=plan.notes,
        recipe=recipe,
        graphs=plan.graphs,
        files={name: FileInfo.of(folder / name) for name in names},
    )
    return Bundle(folder, manifest)


def _read_slots(plan: Plan, weights: Path) -> dict[str, Array]:
    """The file's tensors under the network's names, as strictly as a converter loads them."""
    rules = [rule.as_rule() for rule in plan.rules]
    tensors = remap(read_tensors(weights, plan.tensors_key), rules, str(weights))
    check_fit(
        found={key: tensor.shape for key, tensor in tensors.items()},
        wanted={key: slot.shape for key, slot in plan.slots.items()},
        not_finite=[key for key, tensor in tensors.items() if not np.isfinite(tensor).all()],
        origin=str(weights),
    )
    return {
        key: np.asarray(tensors[key], slot.dtype, order="C") for key, slot in plan.slots.items()
    }


def _origin(blueprint: Blueprint, weights: Path) -> Origin:
    stated, original, sha256 = blueprint.recipe.source, blueprint.original, hash_file(weights)
    if sha256 == original.checksum:
        file = OriginalFile(sha256, original.url, pinned=True, wheel=original.wheel)
        return replace(stated, files={original.name: file})
    files = {weights.name: OriginalFile(sha256)}
    return replace(stated, released=False, revision=None, files=files)
