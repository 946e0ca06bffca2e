"""Whether a shipped blueprint is the one that the code builds now.

Bytes cannot decide that: tables of sines and logarithms differ in their last bits between
processors, and compressors differ too. So numbers are compared within rounding, and all else
exactly.
"""

import gzip
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from msgspec.structs import asdict
from onnx import numpy_helper

from speechzoo.bundle.blueprint import PLAN, Blueprint
from speechzoo.bundle.manifest import PROBES
from speechzoo.bundle.session import Array
from speechzoo.errors import BundleError
from speechzoo.probes import load_cases
from speechzoo_pipeline.graphs import all_graphs

_TABLE_TOLERANCE = 5e-7  # of a table's largest value: four steps of float32
_PROBE_TOLERANCE = 1e-5  # probes may have been resampled
_ROUNDED_OTHERWISE = 1e-3  # the share of a quantised probe's values that may lie one step off


def differences(shipped: Blueprint, fresh: Blueprint) -> dict[str, str]:
    """By file, how the shipped blueprint differs. Nothing, if it is up to date."""
    if not (shipped.folder / PLAN).is_file():
        return dict.fromkeys([PLAN, *fresh.plan.files], "is missing")
    try:
        old = shipped.plan
    except BundleError:
        return dict.fromkeys([PLAN, *fresh.plan.files], "is in another format")

    found = {}
    before, after = asdict(old), asdict(fresh.plan)
    if keys := [key for key in before if key != "files" and before[key] != after[key]]:
        found[PLAN] = f"differs in {', '.join(keys)}"
    for name in sorted(old.files.keys() | fresh.plan.files.keys()):
        if name not in fresh.plan.files:
            found[name] = "is left over"
        elif name not in old.files:
            found[name] = "is missing"
        elif difference := _file_difference(shipped, fresh, name):
            found[name] = difference
    return found


def _file_difference(shipped: Blueprint, fresh: Blueprint, name: str) -> str | None:
    try:
        old, new = shipped.path(name), fresh.path(name)
    except BundleError:
        return "is missing or damaged"
    if old.read_bytes() == new.read_bytes():
        return None
    if name.endswith(".onnx.gz"):
        return _graph_difference(old, new)
    if name == PROBES:
        return _probes_difference(old, new)
    return "differs"


def _graph_difference(old: Path, new: Path) -> str | None:
    (old_model, old_tables), (new_model, new_tables) = _take_tables(old), _take_tables(new)
    if old_model != new_model:
        return "differs in its nodes, shapes or metadata"
    for (name, before), (_, after) in zip(old_tables, new_tables, strict=True):
        if not _are_close(before, after, _TABLE_TOLERANCE):
            return f"differs in the values of {name}"
    return None


def _take_tables(path: Path) -> tuple[onnx.ModelProto, list[tuple[str, Array]]]:
    """A model without the values of its floating-point constants, and those values."""
    model = onnx.load_from_string(gzip.decompress(path.read_bytes()))
    tables = []
    for graph in all_graphs(model.graph):
        for tensor in graph.initializer:
            values = numpy_helper.to_array(tensor)
            if values.dtype.kind == "f":
                tables.append((tensor.name, values))
                tensor.ClearField("raw_data")
    return model, tables


def _are_close(old: Array, new: Array, tolerance: float) -> bool:
    peak = np.abs(new[np.isfinite(new)]).max(initial=0)
    return np.allclose(old, new, rtol=0, atol=tolerance * peak, equal_nan=True)


def _probes_difference(old: Path, new: Path) -> str | None:
    before, after = load_cases(old), load_cases(new)
    if [(p.name, p.call) for p, _ in before] != [(p.name, p.call) for p, _ in after]:
        return "holds other probes"
    for (probe, answer), (new_probe, new_answer) in zip(before, after, strict=True):
        if answer != new_answer or not _same_inputs(probe.inputs, new_probe.inputs):
            return f"differs in the probe {probe.name}"
    return None


def _same_inputs(old: object, new: object) -> bool:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return old.keys() == new.keys() and all(_same_inputs(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same_inputs, old, new))
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        return (old.dtype, old.shape) == (new.dtype, new.shape) and _same_samples(old, new)
    return type(old) is type(new) and old == new


def _same_samples(old: Array, new: Array) -> bool:
    """A last bit before rounding to 16 bits, or to coarser steps, can become a whole step."""
    old, new = old.astype(np.float64), new.astype(np.float64)
    if _are_close(old, new, _PROBE_TOLERANCE):
        return True
    step = np.diff(np.unique(new)).min(initial=np.abs(new).max())
    error = np.abs(old - new)
    return bool(error.max() <= step and np.mean(error > 0) <= _ROUNDED_OTHERWISE)
