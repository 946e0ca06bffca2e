"""Computing a graph's weights and writing them into it. An export and a blueprint share this.

The exporter cuts each graph in two. Its *body* is the work that depends on the inputs, and reads
weights that it does not hold. Its *folding* is a second graph, which computes those weights from
the original's tensors.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from speechzoo._version import __version__
from speechzoo.bundle.providers import CPU
from speechzoo.bundle.session import Array
from speechzoo.errors import ExportError, first_line
from speechzoo.originals.protobuf import field, fields, header

MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit

# Field numbers and element types, from onnx.proto.
_MODEL_PRODUCER_VERSION, _MODEL_GRAPH, _MODEL_METADATA = 3, 7, 14
_ENTRY_KEY, _ENTRY_VALUE = 1, 2
_GRAPH_INITIALIZER = 5
_TENSOR_DIMS, _TENSOR_DATA_TYPE, _TENSOR_NAME, _TENSOR_RAW_DATA = 1, 2, 8, 9
_ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}


def fold(folding: bytes, tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Run a folding on the original's tensors, and give the weights that its body reads."""
    if not folding:
        return {}
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # so that sums do not depend on the number of cores
    options.enable_cpu_mem_arena = False  # which would hold on to every intermediate's memory
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(folding, options, providers=[CPU])
        feed = {port.name: tensors[port.name] for port in session.get_inputs()}
        weights = session.run(None, feed)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ExportError(
            f"onnxruntime {onnxruntime.__version__} cannot compute the graph's weights: "
            f"{first_line(error)}. Upgrade onnxruntime."
        ) from error
    return {port.name: array for port, array in zip(session.get_outputs(), weights, strict=True)}


def write_graph(path: Path, body: bytes, weights: Mapping[str, Array]) -> None:
    """Write a self-contained ONNX file: the body, with the weights as further initializers."""
    headers = {name: _initializer_header(name, array) for name, array in weights.items()}
    added = sum(len(headers[name]) + array.nbytes for name, array in weights.items())
    if len(body) + added + 100 > MAX_FILE_BYTES:
        raise ExportError(
            f"{path.name} would take {added / 1e9:.1f} GB, and one ONNX file holds 2.1 GB at "
            "most. Choose a smaller model."
        )
    with path.open("wb") as file:
        file.write(field(_MODEL_PRODUCER_VERSION, __version__.encode()))
        for number, value in fields(body):
            if number != _MODEL_GRAPH or isinstance(value, int):
                file.write(field(number, value))
            else:
                file.write(header(number, len(value) + added) + value)
                for name, array in weights.items():
                    file.write(headers[name])
                    file.write(np.asarray(array, array.dtype.newbyteorder("<")).ravel().data)


def with_metadata(body: bytes, metadata: Mapping[str, str]) -> bytes:
    """A body that had none, with these `metadata_props`."""
    entries = (
        field(_ENTRY_KEY, key.encode()) + field(_ENTRY_VALUE, value.encode())
        for key, value in metadata.items()
    )
    return body + b"".join(field(_MODEL_METADATA, entry) for entry in entries)


def _initializer_header(name: str, array: Array) -> bytes:
    """All of an initializer but its values, which come last."""
    tensor = b"".join(
        [
            *(field(_TENSOR_DIMS, size) for size in array.shape),
            field(_TENSOR_DATA_TYPE, _ELEMENT_TYPES[array.dtype.name]),
            field(_TENSOR_NAME, name.encode()),
            header(_TENSOR_RAW_DATA, array.nbytes),
        ]
    )
    return header(_GRAPH_INITIALIZER, len(tensor) + array.nbytes) + tensor
