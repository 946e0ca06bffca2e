"""A recipe to its blueprint, from the network that an export uses.

No checkpoint is opened here. The network is built from what the recipe states, and every trained
tensor in it is NaN, so a value that reached a graph in spite of the tracing would show.
"""

import gzip
import logging
import re
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from msgspec.structs import replace
from onnx import numpy_helper

from speechzoo.bundle.blueprint import (
    PLAN,
    Blueprint,
    Part,
    Plan,
    Rule,
    Slot,
    body_file,
    folding_file,
)
from speechzoo.bundle.describe import graph_metadata
from speechzoo.bundle.manifest import LICENSE, PROBES, FileInfo
from speechzoo.bundle.parity import judged_cases
from speechzoo.bundle.recipe import OriginalFile, Recipe
from speechzoo.errors import ExportError, RecipeError
from speechzoo.files import atomic_folder
from speechzoo.probes import Case, save_cases
from speechzoo.records import Json, Prose, plain, to_builtins
from speechzoo_conversion.base import Architecture
from speechzoo_conversion.mapping import Drop, Rename
from speechzoo_models.graph import GraphSpec, Network
from speechzoo_pipeline.convert import build_network
from speechzoo_pipeline.evidence import make_probes, read_recording
from speechzoo_pipeline.export import manifest_notes, new_file
from speechzoo_pipeline.graphs import TracedGraph, all_graphs, named_tensors, trace_graph
from speechzoo_pipeline.licenses import choose_license
from speechzoo_pipeline.open_tracing import SMALLEST_SIZE, choose_sizes, open_graph
from speechzoo_pipeline.recipes import Job, ready_models
from speechzoo_pipeline.staging import staging_folder
from speechzoo_pipeline.staleness import differences

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 2_000_000
_ORIGIN = "The blueprint"


def refresh(job: Job, name: str, target: Path, *, write: bool) -> dict[str, str]:
    """Build a blueprint, and say by file how the one at `target` differs from it.

    With `write`, the files that differ are replaced. The others keep their bytes, so that
    rebuilding on another processor changes nothing in the repository.
    """
    with staging_folder() as scratch:
        fresh = build(job, name, scratch / name)
        stale = differences(Blueprint(target), fresh)
        if write and stale:
            for file in fresh.plan.files.keys() - stale.keys():
                shutil.copyfile(target / file, fresh.folder / file)
            _write_plan(fresh.plan, fresh.folder)
            with atomic_folder(target) as new:
                shutil.copytree(fresh.folder, new)
    return stale


def build(job: Job, name: str, folder: Path) -> Blueprint:
    """Write one of the job's `ready_models` into a new folder."""
    precision = ready_models(job.recipe)[name]
    architecture: Architecture = job.part("blueprint")()
    terms, text = choose_license(job, released=True)
    plan = Plan(
        name=name,
        precision=precision,
        license=terms,
        settings=plain(architecture.settings),
        notes=manifest_notes(architecture.notes, precision),
        recipe=job.recipe.to_block(),
        graphs={},
        evidence="architecture",
        reference_versions={},
        originals=[],
        tensors_key=architecture.tensors_key,
        rules=[_rule(rule) for rule in architecture.rules],
        hyperparameters=None,
        slots={},
        catalogue=architecture.catalogue,
        assets=sorted(architecture.assets),
        files={},
    )
    if architecture.adopter:
        plan = _adopt(plan, job.recipe, architecture)
    else:
        add_graphs = _add_parts if architecture.parts else _add_network
        plan = add_graphs(plan, job, architecture, folder)
    for asset, content in {**architecture.assets, LICENSE: text.encode()}.items():
        new_file(folder, asset).write_bytes(content)
    _write_plan(plan, folder)
    return Blueprint(folder)


def _adopt(plan: Plan, recipe: Recipe, architecture: Architecture) -> Plan:
    """No graphs, and a recipe without the export's steps: the authors' own graph is used."""
    adopting = replace(
        recipe,
        converter={"_target_": architecture.adopter},
        changes=[Prose(change) for change in architecture.changes],
        network=None,
        reference=None,
        variables=None,
    )
    return replace(plan, recipe=adopting.to_block(), evidence="authors")


def _add_network(plan: Plan, job: Job, architecture: Architecture, folder: Path) -> Plan:
    """The graphs of one network of known sizes, and its probes."""
    originals = _pinned_originals(job.recipe, architecture)
    network, block = build_network(job, architecture.hyperparameters, _ORIGIN, plan.precision)
    _blank(network)
    metadata = graph_metadata(job.recipe, job.recipe.source, plan.license, plan.precision)
    graphs = {}
    for spec in network.graphs():
        logger.info(f"Tracing {plan.name}/{spec.name}.onnx")
        traced = trace_graph(spec, metadata)
        _write_graph(traced, spec, network, folder)
        graphs[spec.name] = traced.info

    cases, reference_versions = _cases(job, architecture, originals.values())
    save_cases(folder / PROBES, judged_cases(cases, job.recipe, plan.precision))
    return replace(
        plan,
        recipe=replace(job.recipe, network=block).to_block(),
        graphs=graphs,
        evidence="architecture" if reference_versions is None else "recorded",
        reference_versions=reference_versions or {},
        originals=list(originals),
        hyperparameters=None if architecture.rules else plain(architecture.hyperparameters),
        slots=_slots(network),
    )


def _add_parts(plan: Plan, job: Job, architecture: Architecture, folder: Path) -> Plan:
    """A graph with open sizes for each part. The probes depend on the files, so none is stored."""

    def network_of(name: str, arguments: Json) -> Network:
        return build_network(job, {"parts": {name: arguments}}, _ORIGIN, plan.precision)[0]

    graphs, parts = {}, {}
    for name, stated in plain(architecture.parts).items():
        logger.info(f"Tracing {plan.name}/{name}.onnx")
        arguments, numbers = choose_sizes(partial(network_of, name), stated)
        network = network_of(name, arguments)
        _blank(network)
        [spec] = network.graphs()
        traced = trace_graph(spec, largest_constant=SMALLEST_SIZE - 1)
        used = open_graph(traced, numbers)
        _write_graph(traced, spec, network, folder)
        slots = _slots(network.get_submodule(name))
        used.update(size for slot in slots.values() for size in slot.shape if size in numbers)
        graphs[name] = traced.info
        parts[name] = Part(stated, slots, {str(each): numbers[each] for each in sorted(used)})
    return replace(plan, graphs=graphs, parts=parts)


def _blank(network: Network) -> None:
    for tensor in network.state_dict(keep_vars=True).values():
        tensor.fill_(torch.nan if tensor.is_floating_point() else 0)


def _slots(module: torch.nn.Module) -> dict[str, Slot]:
    return {
        key: Slot(str(tensor.dtype).removeprefix("torch."), list(tensor.shape))
        for key, tensor in module.state_dict().items()
    }


def _write_graph(traced: TracedGraph, spec: GraphSpec, network: Network, folder: Path) -> None:
    _name_slots(traced, spec, network)
    _refuse_trained_values(traced, spec)
    _write_gzip(new_file(folder, body_file(spec.name)), traced.body_bytes())
    _write_gzip(new_file(folder, folding_file(spec.name)), traced.folding_bytes())


def _pinned_originals(recipe: Recipe, architecture: Architecture) -> dict[str, str]:
    """The files that filling reads, each with its SHA-256."""
    listed = recipe.source.files or {}
    names = list(listed)
    if architecture.rules:
        names = [*names[:1], *architecture.carried]
    files = {name: listed.get(name, OriginalFile()) for name in names}
    pinned = {name: file.sha256 for name, file in files.items() if file.url and file.sha256}
    if not recipe.source.released or not pinned or len(pinned) < len(files):
        raise RecipeError(
            f"{recipe.name} has a blueprint, so its source.files must be the released files, "
            "weights first, each with a url and a sha256."
        )
    return pinned


def _rule(rule: Rename | Drop) -> Rule:
    if isinstance(rule, Drop):
        return Rule(rule.pattern, reason=rule.reason)
    if rule.transform is not None:
        raise RecipeError(
            f"The rule for {rule.pattern} has a transform, which a blueprint cannot hold. "
            "Do that arithmetic in the network's forward."
        )
    return Rule(rule.pattern, rule.target)


def _cases(
    job: Job, architecture: Architecture, checksums: Iterable[str]
) -> tuple[list[Case], dict[str, str] | None]:
    """The probes, with the original's answers and its versions if those were recorded."""
    probes = make_probes(job, architecture.settings)
    recording = read_recording(job)
    if recording is None:
        return [(probe, {}) for probe in probes], None
    if not set(checksums) <= set(recording.checksums) or not recording.covers(probes):
        raise RecipeError(
            f"The recorded outputs of {job.recipe.name} are for other weights or probes. "
            f"Run: python scripts/record.py model={job.recipe.name}"
        )
    return [(probe, recording.outputs[probe.name]) for probe in probes], recording.versions


def _name_slots(traced: TracedGraph, spec: GraphSpec, network: Network) -> None:
    """The tracer names a tensor by its place in the graph's module, and a slot needs its key."""
    keys = {id(tensor): key for key, tensor in network.state_dict(keep_vars=True).items()}
    tensors, folding = named_tensors(spec), traced.folding.graph
    names = {}
    for port in folding.input:
        if id(tensors[port.name]) not in keys:
            raise ExportError(
                f"The graph {spec.name} reads {port.name}, which is not in the network's "
                "state_dict(). Compute it in forward, or make it a non-persistent buffer."
            )
        names[port.name] = keys[id(tensors[port.name])]
        port.name = names[port.name]
    for node in folding.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    distinct = list({port.name: port for port in folding.input}.values())  # tied weights
    del folding.input[:]
    folding.input.extend(distinct)


def _refuse_trained_values(traced: TracedGraph, spec: GraphSpec) -> None:
    for graph in (*all_graphs(traced.body.graph), traced.folding.graph):
        for tensor in graph.initializer:
            is_float = tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
            if is_float and tensor.dims and np.isnan(numpy_helper.to_array(tensor)).any():
                raise ExportError(
                    f"In the graph {spec.name}, the constant {tensor.name} was computed from "
                    "trained values before tracing. Do that arithmetic in forward."
                )


def _write_gzip(path: Path, content: bytes) -> None:
    path.write_bytes(gzip.compress(content, mtime=0))
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ExportError(
            f"{path.name} takes {path.stat().st_size / 1e6:.1f} MB, and the limit is "
            f"{MAX_FILE_BYTES / 1e6:g}. Compute its large tables in forward, from small ones."
        )


def _write_plan(plan: Plan, folder: Path) -> None:
    """Write `blueprint.json`, which lists the folder's other files."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != PLAN)
    files = {path.relative_to(folder).as_posix(): FileInfo.of(path) for path in paths}
    encoded = msgspec.json.encode(to_builtins(replace(plan, files=files)))
    text = msgspec.json.format(encoded, indent=1).decode()
    # A shape on one line, so that a slot is two lines and not eight.
    text = re.sub(r"\[\n[\d\s,]+\]", lambda shape: "".join(shape[0].split()), text)
    (folder / PLAN).write_bytes(f"{text}\n".encode())
