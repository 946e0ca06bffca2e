"""External data is found wherever ONNX's own schema has room for a tensor."""

from pathlib import Path

import onnx
import pytest

from speechzoo.errors import CheckpointError
from speechzoo.originals.onnx_files import check_self_contained


def ways_to_tensors(message, taken=()):
    for field in message.fields:
        if field.message_type is onnx.TensorProto.DESCRIPTOR:
            yield (*taken, field)
        elif field.message_type and field not in taken:
            yield from ways_to_tensors(field.message_type, (*taken, field))


def test_every_place_for_a_tensor_is_searched():
    ways = list(ways_to_tensors(onnx.ModelProto.DESCRIPTOR))
    assert len(ways) > 50
    for way in ways:
        model = tensor = onnx.ModelProto()
        for field in way:
            tensor = getattr(tensor, field.name)
            tensor = tensor.add() if hasattr(tensor, "add") else tensor
        tensor.data_location = onnx.TensorProto.DEFAULT
        check_self_contained(model.SerializeToString(), Path("model.onnx"))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        with pytest.raises(CheckpointError, match="reads external data"):
            check_self_contained(model.SerializeToString(), Path("model.onnx"))
