"""Giving a blueprint's graph the sizes of a checkpoint.

A graph with open sizes was traced with a prime for each, and its `Part` says what every number
that follows from those stands for. So filling replaces numbers, and needs to know no operator.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from speechzoo.bundle.blueprint import OPEN, Part
from speechzoo.bundle.manifest import GraphInfo, Port
from speechzoo.originals.protobuf import number_fields, rewrite

Resize = Callable[[int], int]
"""From a number in the traced graph to the one that takes its place."""

ONE = "1"
"""The name of a formula's constant term."""

# From onnx.proto, by field number: the messages within each message, and the fields with sizes.
_WITHIN = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor", 11: "value", 12: "value", 13: "value"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "value": {2: "type"},
    "type": {1: "tensor type"},
    "tensor type": {2: "shape"},
    "shape": {1: "axis"},
    "axis": {},
}
_SIZES = {"attribute": (3, 8), "axis": (1,)}
_TENSOR_DATA_TYPE, _TENSOR_RAW_DATA = 2, 9
_INTEGER_TYPES = {6: "<i4", 7: "<i8"}


def leaves(arguments: object, path: str = "") -> Iterator[tuple[str, object]]:
    """The values in nested arguments, each with a path such as `xpos.slots`."""
    if not isinstance(arguments, Mapping | list):
        yield path, arguments
        return
    for key, value in arguments.items() if isinstance(arguments, Mapping) else enumerate(arguments):
        yield from leaves(value, f"{path}.{key}" if path else str(key))


def fit(part: Part, arguments: Mapping[str, object]) -> Resize | None:
    """How the part's numbers change for a network with these arguments. None if it is another."""
    stated, found = dict(leaves(part.arguments)), dict(leaves(arguments))
    if stated.keys() != found.keys():
        return None
    sizes = {ONE: 1}
    for path, value in found.items():
        if stated[path] == OPEN and isinstance(value, int) and value > 0:
            sizes[path] = value
        elif stated[path] != value:
            return None
    numbers = {
        int(traced): sum(count * sizes[path] for path, count in formula.items())
        for traced, formula in part.numbers.items()
    }
    return lambda number: numbers.get(number, number)


def resize_model(model: bytes, resize: Resize) -> bytes:
    """Resize the whole numbers in an ONNX model's attributes, constants and declared shapes."""
    return _resize_message("model", model, resize)


def resize_ports(graph: GraphInfo, resize: Resize) -> GraphInfo:
    def resized(port: Port) -> Port:
        axes = [axis if isinstance(axis, str) else resize(axis) for axis in port.axes]
        return replace(port, axes=axes)

    inputs, outputs = map(resized, graph.inputs), map(resized, graph.outputs)
    return replace(graph, inputs=list(inputs), outputs=list(outputs))


def _resize_message(kind: str, message: bytes, resize: Resize) -> bytes:
    if kind == "tensor":
        return _resize_tensor(message, resize)

    def change(number: int, value: int | bytes) -> int | bytes:
        if isinstance(value, int):
            return resize(value) if number in _SIZES.get(kind, ()) else value
        inner = _WITHIN[kind].get(number)
        return _resize_message(inner, value, resize) if inner else value

    return rewrite(message, change)


def _resize_tensor(tensor: bytes, resize: Resize) -> bytes:
    [element_type] = number_fields(tensor, _TENSOR_DATA_TYPE)
    dtype = _INTEGER_TYPES.get(element_type)

    def change(number: int, value: int | bytes) -> int | bytes:
        if dtype is None or number != _TENSOR_RAW_DATA or isinstance(value, int):
            return value
        return np.array([resize(int(x)) for x in np.frombuffer(value, dtype)], dtype).tobytes()

    return rewrite(tensor, change)
