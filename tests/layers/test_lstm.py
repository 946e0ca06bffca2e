import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from speechzoo_models.layers import LSTM
from tests.layers.running import exported


@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4),
    layers=st.integers(1, 3),
    bidirectional=st.booleans(),
    with_state=st.booleans(),
)
@torch.no_grad()
def test_a_padded_batch_equals_torch_on_each_item(lengths, layers, bidirectional, with_state):
    torch.manual_seed(0)
    theirs = nn.LSTM(3, 5, layers, batch_first=True, bidirectional=bidirectional)
    ours = LSTM(3, 5, layers, bidirectional)
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(len(lengths), 10, 3)
    state = torch.randn(2, layers * (1 + bidirectional), len(lengths), 5) * with_state

    output, final = ours(x, torch.tensor(lengths), tuple(state) if with_state else None)

    for index, length in enumerate(lengths):
        item = slice(index, index + 1)
        expected, expected_final = theirs(x[item, :length], tuple(state[:, :, item]))
        assert_close(output[item, :length], expected)
        assert_close(torch.stack(final)[:, :, item], torch.stack(expected_final))
        assert not output[index, length:].any()


@torch.no_grad()
def test_without_lengths_every_step_counts():
    lstm, x = LSTM(3, 5, bidirectional=True), torch.randn(2, 6, 3)
    assert_close(lstm(x), lstm(x, torch.tensor([6, 6])))


class WithState(nn.Module):
    def __init__(self, bidirectional):
        super().__init__()
        self.lstm = LSTM(3, 96, 2, bidirectional)  # over the exporter's own limit for folding

    def forward(self, x, lengths, h, c):
        output, (h, c) = self.lstm(x, lengths, (h, c))
        return output, h, c


@pytest.mark.slow
@pytest.mark.parametrize("bidirectional", [False, True])
@torch.no_grad()
def test_exports_as_one_node_a_layer_with_true_lengths(tmp_path, bidirectional):
    torch.manual_seed(0)
    module, path = WithState(bidirectional), tmp_path / "lstm.onnx"
    state = (4 if bidirectional else 2, "batch", 96)

    def arguments(*lengths):
        h, c = torch.randn(2, state[0], len(lengths), 96)
        return torch.randn(len(lengths), max(lengths) + 1, 3), torch.tensor(lengths), h, c

    axes = {"x": ("batch", "steps", 3), "lengths": ("batch",), "h": state, "c": state}
    inputs = dict(zip(axes, zip(arguments(4, 2), axes.values(), strict=True), strict=True))
    outputs = {"y": ("batch", "steps", module.lstm.output_size), "h_n": state, "c_n": state}
    run = exported(module, path, inputs, outputs)

    for case in (arguments(1), arguments(3, 11, 1, 11, 7)):
        assert_close(run(*case), module(*case))
    graph = onnx.load(path).graph
    nodes = [node for node in graph.node if node.op_type == "LSTM"]
    assert len(nodes) == 2
    weights = {name for node in nodes for name in node.input[1:4]}
    assert weights <= {tensor.name for tensor in graph.initializer}
