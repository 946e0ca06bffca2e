"""Arithmetic on weights is done once, when a graph is written, and never when it is called."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from onnx import helper, numpy_helper
from torch import nn

from speechzoo import ExportError, __version__
from speechzoo.bundle import embedding
from speechzoo_models.graph import GraphSpec, Input, Output
from speechzoo_models.layers.windows import map_windows
from speechzoo_pipeline.graphs import all_graphs, export_graph

WIDTH = 128  # so that the weights are larger than any that the optimiser would fold


class Gained(nn.Module):
    """Exp and Sqrt touch weights alone, and Tanh the input."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(WIDTH, WIDTH) / 8)
        self.log_gain = nn.Parameter(torch.randn(WIDTH) / 8)
        self.register_buffer("window", torch.rand(2, WIDTH))

    def forward(self, windows):
        weight = (self.log_gain.exp()[:, None] * self.weight).T
        return ((windows * self.window.sqrt()).sum(1) @ weight).tanh()


class Looped(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Gained(), Gained()

    def forward(self, rows):
        for layer in (self.first, self.second):
            rows = map_windows(layer, rows, torch.arange(rows.shape[0]), 2, 4)
        return rows


def exported(module, path, shape, **options):
    axes = ("rows", *shape)
    inputs = [Input("x", torch.zeros(9, *shape), axes)]
    spec = GraphSpec(
        "model", module.eval().requires_grad_(False), inputs, [Output("y", ("rows", WIDTH))]
    )
    export_graph(spec, path, **options)
    return onnx.load(path)


@pytest.mark.slow
def test_arithmetic_on_weights_leaves_the_graph_even_inside_loops(tmp_path):
    torch.manual_seed(0)
    module, rows = Looped(), torch.randn(6, WIDTH)
    model = exported(module, tmp_path / "model.onnx", [WIDTH])
    operators = {node.op_type for graph in all_graphs(model.graph) for node in graph.node}
    assert {"Scan", "Tanh"} <= operators
    assert not {"Exp", "Sqrt", "Transpose"} & operators
    assert sum(list(tensor.dims) == [WIDTH, WIDTH] for tensor in model.graph.initializer) == 2
    [result] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": rows.numpy()})
    np.testing.assert_allclose(result, module(rows), atol=1e-5)


@pytest.mark.slow
def test_fp16_rounds_folded_parameters_and_leaves_buffers(tmp_path):
    model = exported(Gained(), tmp_path / "model.onnx", [2, WIDTH], half=True)
    types = {tuple(tensor.dims): tensor.data_type for tensor in model.graph.initializer}
    assert types[WIDTH, WIDTH] == onnx.TensorProto.FLOAT16
    assert types[2, WIDTH] == onnx.TensorProto.FLOAT


def empty_body():
    table = numpy_helper.from_array(np.arange(3), "table")
    model = helper.make_model(helper.make_graph([], "body", [], [], [table]), ir_version=8)
    helper.set_model_props(model, {"license": "mit"})
    return model


@given(
    weights=st.dictionaries(
        st.text(min_size=1, max_size=200),
        arrays.arrays(
            st.sampled_from(list(embedding._ELEMENT_TYPES)),
            arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=200),
        ),
        max_size=3,
    )
)
def test_a_written_graph_is_the_one_that_onnx_would_write(tmp_path_factory, weights):
    path, expected = tmp_path_factory.getbasetemp() / "written.onnx", empty_body()
    weights = {name: array.T for name, array in weights.items()}  # not contiguous
    embedding.write_graph(path, expected.SerializeToString(), weights)
    expected.producer_version = __version__
    for name, array in weights.items():
        expected.graph.initializer.append(numpy_helper.from_array(array, name))
    assert onnx.load(path) == expected


def test_a_graph_past_protobufs_limit_is_refused_before_it_is_written(tmp_path):
    weights = {"huge": np.broadcast_to(np.float32(0), (2**29,))}
    with pytest.raises(ExportError, match=r"one ONNX file holds 2\.1 GB"):
        embedding.write_graph(tmp_path / "model.onnx", empty_body().SerializeToString(), weights)
    assert not (tmp_path / "model.onnx").exists()
