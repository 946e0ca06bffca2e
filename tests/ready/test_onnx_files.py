"""Weights from an ONNX file, read with no `onnx` package."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from speechzoo import CheckpointError
from speechzoo.originals.onnx_files import read_onnx_weights

VALUES = np.arange(600, dtype=np.float32).reshape(2, 300)


@pytest.fixture
def path(tmp_path):
    tensors = [
        numpy_helper.from_array(VALUES, "raw"),
        helper.make_tensor("listed", onnx.TensorProto.FLOAT, VALUES.shape, VALUES),
        numpy_helper.from_array(np.array(0.5, np.float32), "scalar"),
        numpy_helper.from_array(np.array([-1, 2]), "shape"),
    ]
    onnx.save(helper.make_model(helper.make_graph([], "g", [], [], tensors)), tmp_path / "a.onnx")
    return tmp_path / "a.onnx"


def test_floats_are_read_in_both_of_their_forms(path):
    np.testing.assert_equal(
        read_onnx_weights(path), {"raw": VALUES, "listed": VALUES, "scalar": 0.5}
    )


def test_a_file_that_is_cut_short_is_refused(path):
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(CheckpointError, match=r"a\.onnx is not an ONNX file"):
        read_onnx_weights(path)
