"""Computing a graph's weights and writing them into it. An export and a blueprint share this.

The exporter cuts each graph in two. Its *body* is the work that depends on the inputs, and reads
weights that it does not hold. Its *folding* is a second graph, which computes those weights from
the original's tensors. Adding them to the body takes three kinds of protobuf field, written here
by hand: the `onnx` package would add 24 MB to every install, and copy the weights twice more.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from speechzoo._version import __version__
from speechzoo.bundle.session import CPU, Array
from speechzoo.errors import ExportError, first_line

MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit

# Field numbers and element types, from onnx.proto.
_MODEL_PRODUCER_VERSION, _MODEL_GRAPH = 3, 7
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
_NUMBER, _BYTES = 0, 2  # protobuf's wire types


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
        file.write(_bytes_field(_MODEL_PRODUCER_VERSION, __version__.encode()))
        for number, value in _fields(body):
            if isinstance(value, int):
                file.write(_number_field(number, value))
            elif number != _MODEL_GRAPH:
                file.write(_bytes_field(number, value))
            else:
                file.write(_bytes_header(number, len(value) + added) + value)
                for name, array in weights.items():
                    file.write(headers[name])
                    file.write(np.asarray(array, array.dtype.newbyteorder("<")).ravel().data)


def _initializer_header(name: str, array: Array) -> bytes:
    """All of an initializer but its values, which come last."""
    tensor = b"".join(
        [
            *(_number_field(_TENSOR_DIMS, size) for size in array.shape),
            _number_field(_TENSOR_DATA_TYPE, _ELEMENT_TYPES[array.dtype.name]),
            _bytes_field(_TENSOR_NAME, name.encode()),
            _bytes_header(_TENSOR_RAW_DATA, array.nbytes),
        ]
    )
    return _bytes_header(_GRAPH_INITIALIZER, len(tensor) + array.nbytes) + tensor


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The number and value of each field. A model has no other wire types than these two."""
    position = 0
    while position < len(message):
        tag, position = _read_varint(message, position)
        value, position = _read_varint(message, position)
        if tag & 7 == _NUMBER:
            yield tag >> 3, value
        else:
            yield tag >> 3, message[position : position + value]
            position += value


def _number_field(number: int, value: int) -> bytes:
    return _varint(number << 3 | _NUMBER) + _varint(value)


def _bytes_header(number: int, length: int) -> bytes:
    return _varint(number << 3 | _BYTES) + _varint(length)


def _bytes_field(number: int, value: bytes) -> bytes:
    return _bytes_header(number, len(value)) + value


def _varint(value: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position
