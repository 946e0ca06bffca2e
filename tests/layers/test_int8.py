import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn import functional

from speechzoo_models.layers.int8 import Int8, QuantizableLinear
from tests.layers.running import exported

INPUTS, OUTPUTS = 96, 40


class Layers(nn.Module):
    """A linear layer three times: alone, after a GELU, and after a norm with a large channel."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.norm = nn.LayerNorm(INPUTS).requires_grad_(False)
        self.linears = nn.ModuleList(QuantizableLinear(INPUTS, OUTPUTS) for _ in range(3))
        self.requires_grad_(False)
        self.norm.weight[5] *= 50
        self.linears[2].weight[:, 5] /= 50

    def use(self, *kinds):
        for linear, kind in zip(self.linears, kinds, strict=True):
            linear.int8 = kind
        return self

    def informed(self):
        return self.use(Int8(), Int8(lowest=-0.17), Int8(norm=self.norm))

    def forward(self, x):
        inputs = (x, functional.gelu(x), self.norm(x))
        return tuple(linear(each) for linear, each in zip(self.linears, inputs, strict=True))


def snr(ours, exact):
    return float(10 * torch.log10(exact.square().sum() / (ours - exact).square().sum()))


def random_input(*shape):
    return torch.randn(*shape, INPUTS, generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("int8") / "model.onnx"


@pytest.fixture(scope="module")
def graph(path):
    inputs = {"x": (random_input(2, 3), ("batch", "frames", INPUTS))}
    outputs = dict.fromkeys(("alone", "gelu", "norm"), ("batch", "frames", OUTPUTS))
    return exported(Layers().informed(), path, inputs, outputs)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 1), (1, OUTPUTS), (3, 17)])
def test_the_graph_is_the_eager_layer_and_close_to_float32(graph, shape):
    x = random_input(*shape)
    for ours, eager, exact in zip(graph(x), Layers().informed()(x), Layers()(x), strict=True):
        assert snr(ours, eager) > 55  # a tie may be rounded the other way
        assert 34 < snr(ours, exact) < 50


@pytest.mark.slow
def test_a_row_does_not_depend_on_its_neighbours(graph):
    x = random_input(1, 4)
    loud = torch.cat([x, 1000 * x, torch.zeros_like(x)])
    for alone, together in zip(graph(x), graph(loud), strict=True):
        assert torch.equal(alone[0], together[0])
    assert torch.equal(graph(loud)[0][2, 0], Layers().linears[0].bias)


@pytest.mark.slow
def test_the_largest_possible_sums_do_not_saturate(graph):
    x = Layers().linears[0].weight.sign()[None]  # each row at full scale, in step with an output
    assert snr(graph(x)[0].diagonal(0, 1, 2), Layers()(x)[0].diagonal(0, 1, 2)) > 50


@pytest.mark.slow
def test_only_seven_bit_weights_are_stored(graph, path):
    stored = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    matrices = [array for array in stored if array.size == INPUTS * OUTPUTS]
    assert [(array.dtype, np.abs(array).max()) for array in matrices] == [(np.int8, 63)] * 3


def test_knowing_the_input_makes_the_result_more_exact():
    x = random_input(4, 50)
    exact, informed = Layers()(x), Layers().informed()(x)
    ignorant = Layers().use(Int8(), Int8(), Int8())(x)
    assert snr(informed[1], exact[1]) > snr(ignorant[1], exact[1]) + 1
    assert snr(informed[2], exact[2]) > snr(ignorant[2], exact[2]) + 10
