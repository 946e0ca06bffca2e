"""Tracing one part of a network so that its graph serves every size.

Each open size is given a prime. The graph's other numbers are then small, or follow from those
primes in a way that is worked out here. `speechzoo_conversion.open_sizes` replaces them.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import count, islice

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from speechzoo.bundle.blueprint import OPEN
from speechzoo.bundle.session import Array
from speechzoo.errors import ExportError
from speechzoo.records import Json
from speechzoo_conversion.open_sizes import ONE, leaves, resize_model
from speechzoo_models.graph import Network
from speechzoo_pipeline.graphs import TracedGraph, all_graphs

SMALLEST_SIZE = 101
"""No fixed number of a graph may be this large, or it could be taken for a size."""

_MULTIPLES = range(1, 9)  # an LSTM has four gates, each with two biases
_END = 2**31 - 1  # from here on, a number is negative or stands for the end of an axis

Formula = dict[str, int]
Build = Callable[[Json], Network]
"""Makes the network that has one part, from that part's arguments."""


def choose_sizes(build: Build, stated: Json) -> tuple[Json, dict[int, Formula]]:
    """Arguments to trace with, and what each number that follows from them stands for."""
    paths = [path for path, value in leaves(stated) if value == OPEN]
    skipped = 0
    while True:  # until no number has two meanings
        sizes = dict(zip(paths, islice(_primes(), skipped, None), strict=False))
        formulas = _formulas(build, stated, sizes)
        numbers = {_value(formula, sizes): formula for formula in formulas}
        if all(numbers[_value(formula, sizes)] == formula for formula in formulas):
            return _with_sizes(stated, sizes), numbers
        skipped += 1


def open_graph(traced: TracedGraph, numbers: Mapping[int, Formula]) -> set[int]:
    """Remove what filling states anew, check the rest, and give the numbers that it holds."""
    del traced.body.metadata_props[:]
    for graph in (*all_graphs(traced.body.graph), traced.folding.graph):
        del graph.value_info[:]  # onnxruntime infers these shapes
        for tensor in _constants(graph):
            values = numpy_helper.to_array(tensor)
            is_float_size = values.dtype.kind == "f" and np.isin(values, list(numbers)).any()
            if values.size >= SMALLEST_SIZE or is_float_size:
                raise _unexplained(traced, f"the constant {tensor.name}")
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))  # as raw bytes

    held = set()

    def note(number: int) -> int:
        if SMALLEST_SIZE <= abs(number) < _END:
            held.add(number)
        return number

    resize_model(traced.body_bytes(), note)
    resize_model(traced.folding_bytes(), note)
    if unknown := held - numbers.keys():
        raise _unexplained(traced, f"the number {min(unknown)}")
    return held


def _formulas(build: Build, stated: Json, sizes: Mapping[str, int]) -> list[Formula]:
    """Each size's multiples, and each axis of the network, by how it grows with each size."""
    axes = _axes(build, _with_sizes(stated, sizes))
    growth = {
        path: _axes(build, _with_sizes(stated, {**sizes, path: size + 1})) - axes
        for path, size in sizes.items()
    }
    formulas = [{path: times} for path in sizes for times in _MULTIPLES]
    for index, axis in enumerate(axes):
        if formula := {path: int(by[index]) for path, by in growth.items() if by[index]}:
            rest = int(axis) - _value(formula, sizes)
            formulas.append(formula | {ONE: rest} if rest else formula)
    return formulas


def _axes(build: Build, arguments: Json) -> Array:
    """The fixed sizes of all a part's tensors, inputs and outputs."""
    with torch.device("meta"):
        network = build(arguments)
        [spec] = network.graphs()
    shapes = [list(tensor.shape) for tensor in network.state_dict().values()]
    axes = [axis for port in spec.inputs for axis in port.axes]
    axes += [axis for port in spec.outputs for axis in port.axes]
    axes += [size for shape in shapes for size in shape]
    return np.array([axis for axis in axes if isinstance(axis, int)])


def _with_sizes(stated: Json, sizes: Mapping[str, int]) -> Json:
    def filled(value: object, path: str) -> object:
        if isinstance(value, dict):
            return {key: filled(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item, f"{path}.{index}") for index, item in enumerate(value)]
        return sizes.get(path, value)

    return {key: filled(value, key) for key, value in stated.items()}


def _value(formula: Formula, sizes: Mapping[str, int]) -> int:
    return sum(times if path == ONE else times * sizes[path] for path, times in formula.items())


def _primes() -> Iterator[int]:
    numbers = count(SMALLEST_SIZE)
    return (n for n in numbers if all(n % factor for factor in range(2, math.isqrt(n) + 1)))


def _constants(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    attributes = [item for node in graph.node for item in node.attribute]
    return [*graph.initializer, *(item.t for item in attributes if item.HasField("t"))]


def _unexplained(traced: TracedGraph, what: str) -> ExportError:
    return ExportError(
        f"In {traced.info.file}, {what} may depend on an open size in a way that filling cannot "
        "follow. Make it a buffer that the converter gives."
    )
