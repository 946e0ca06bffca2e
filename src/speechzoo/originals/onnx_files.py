"""Reading the ONNX files that a model's authors publish, without the `onnx` package."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from speechzoo.errors import CheckpointError
from speechzoo.originals.protobuf import bytes_fields, fields, number_fields
from speechzoo.originals.unpickling import Array

# From onnx.proto.
_MODEL_GRAPH, _GRAPH_INITIALIZER = 7, 5
_DIMS, _DATA_TYPE, _FLOAT_DATA, _NAME, _RAW_DATA = 1, 2, 4, 8, 9
_FLOAT32 = 1
_EXTERNAL_DATA, _DATA_LOCATION, _IN_THE_FILE = 13, 14, 0
_WAYS_TO_TENSORS = {  # for each kind of message, the fields that can lead to one
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}


def read_onnx_weights(path: Path) -> dict[str, Array]:
    """The main graph's float32 initializers. Those of other types are shapes and indices."""
    try:
        [graph] = bytes_fields(path.read_bytes(), _MODEL_GRAPH)
        tensors = bytes_fields(graph, _GRAPH_INITIALIZER)
        return dict(
            _read(each) for each in tensors if number_fields(each, _DATA_TYPE) == [_FLOAT32]
        )
    except (LookupError, ValueError) as error:
        raise CheckpointError(
            "{path} is not an ONNX file that holds its weights. Download or copy it again.",
            path=path,
        ) from error


def check_self_contained(model: bytes, path: Path) -> None:
    """Refuse a model with external data, by which a graph can read this machine's other files."""
    try:
        is_external = any(map(_is_external, _tensors(model, "model")))
    except (LookupError, ValueError, RecursionError) as error:
        raise CheckpointError(
            "{path} is not an ONNX file, or is cut short. Download or copy it again.", path=path
        ) from error
    if is_external:
        raise CheckpointError(
            "{path} reads external data, so it is not run. Give a file that holds its weights.",
            path=path,
        )


def _tensors(message: bytes, kind: str) -> Iterator[bytes]:
    if kind == "tensor":
        yield message
        return
    for number, value in fields(message):
        if isinstance(value, bytes) and (inner := _WAYS_TO_TENSORS[kind].get(number)):
            yield from _tensors(value, inner)


def _is_external(tensor: bytes) -> bool:
    return any(
        number == _EXTERNAL_DATA or (number == _DATA_LOCATION and value != _IN_THE_FILE)
        for number, value in fields(tensor)
    )


def _read(tensor: bytes) -> tuple[str, Array]:
    [name] = bytes_fields(tensor, _NAME)
    values = b"".join(bytes_fields(tensor, _RAW_DATA) + bytes_fields(tensor, _FLOAT_DATA))
    return name.decode(), np.frombuffer(values, "<f4").reshape(number_fields(tensor, _DIMS))
