"""The weights of a model that its authors publish as an ONNX file."""

from pathlib import Path

import numpy as np

from speechzoo.errors import CheckpointError
from speechzoo.originals.protobuf import bytes_fields, number_fields
from speechzoo.originals.unpickling import Array

# From onnx.proto.
_MODEL_GRAPH, _GRAPH_INITIALIZER = 7, 5
_DIMS, _DATA_TYPE, _FLOAT_DATA, _NAME, _RAW_DATA = 1, 2, 4, 8, 9
_FLOAT32 = 1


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


def _read(tensor: bytes) -> tuple[str, Array]:
    [name] = bytes_fields(tensor, _NAME)
    values = b"".join(bytes_fields(tensor, _RAW_DATA) + bytes_fields(tensor, _FLOAT_DATA))
    return name.decode(), np.frombuffer(values, "<f4").reshape(number_fields(tensor, _DIMS))
