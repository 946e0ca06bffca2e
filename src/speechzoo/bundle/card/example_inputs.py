"""Python code that makes inputs for a graph, for the card of a model that has no template."""

import json

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import PROBES, GraphInfo, Port
from speechzoo.probes import load_cases

_SPELLED_OUT = 8  # the most integers that an example lists
_ANY_LENGTH = 16


def example_inputs(bundle: Bundle, graph: GraphInfo) -> str:
    """A dictionary of arrays, shaped as in the first probe that fed this graph directly."""
    names = {port.name for port in graph.inputs}
    probes = (probe for probe, _ in load_cases(bundle.path(PROBES)))
    given = next((probe.inputs for probe in probes if probe.inputs.keys() == names), {})
    entries = (
        f"    {json.dumps(port.name, ensure_ascii=False)}: {_array(port, given.get(port.name))},\n"
        for port in graph.inputs
    )
    return "{\n" + "".join(entries) + "}"


def _array(port: Port, value: ArrayLike | None) -> str:
    dtype = np.dtype(port.dtype)
    kind = "bool" if dtype.kind == "b" else f"np.{dtype.name}"
    if value is None and port.name == "lengths":
        return f"np.array([{_ANY_LENGTH}], {kind})"
    if value is None:
        sizes = {axis: 1 if axis == "batch" else _ANY_LENGTH for axis in port.axes}
        shape = tuple(axis if isinstance(axis, int) else sizes[axis] for axis in port.axes)
    else:
        array = np.asarray(value)
        if array.size <= (_SPELLED_OUT if dtype.kind in "iub" else 1):  # a length, a rate, a switch
            return f"np.array({array.tolist()}, {kind})"
        shape = array.shape
    filling = "zeros" if dtype.kind == "f" else "ones"
    return f"np.{filling}({shape}, {kind})"
