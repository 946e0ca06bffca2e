import math

import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import even_chunk, map_windows
from tests.layers.running import exported


class Weigh(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4 * 3, 2)

    def forward(self, windows, gain):
        return self.linear(windows.flatten(1)) * gain


@given(st.lists(st.integers(0, 19), min_size=1, max_size=20), st.integers(1, 8))
@torch.no_grad()
def test_chunks_change_nothing(starts, chunk):
    torch.manual_seed(0)
    module, rows, gain = Weigh(), torch.randn(20, 3), torch.randn(2)
    extended = torch.cat([rows, rows[-1].expand(3, 3)])
    expected = module(torch.stack([extended[start : start + 4] for start in starts]), gain)
    assert_close(map_windows(module, rows, torch.tensor(starts), 4, chunk, gain), expected)


@given(st.integers(1, 500), st.integers(1, 64))
def test_even_chunks_take_the_fewest_steps_and_waste_under_a_window_each(count, largest):
    chunk = even_chunk(count, largest)
    steps = math.ceil(count / largest)
    assert chunk <= largest
    assert 0 <= steps * chunk - count < steps


class FirstWindows(nn.Module):
    def __init__(self):
        super().__init__()
        self.weigh = Weigh()

    def forward(self, rows, count):
        starts = torch.arange(run_time_size(count))
        chunk = even_chunk(starts.shape[0], 8)
        return map_windows(self.weigh, rows, starts, 4, chunk, rows[0, :2])


@pytest.mark.slow
@torch.no_grad()
def test_exports_as_a_loop_of_any_length(tmp_path):
    torch.manual_seed(0)
    module, path = FirstWindows(), tmp_path / "windows.onnx"
    inputs = {"rows": (torch.randn(12, 3), ("rows", 3)), "count": (torch.tensor(9), ())}
    run = exported(module, path, inputs, {"y": ("windows", 2)})

    assert "Scan" in {node.op_type for node in onnx.load(path).graph.node}
    for rows, count in ((1, 1), (8, 8), (60, 41)):
        arguments = torch.randn(rows, 3), torch.tensor(count)
        assert_close(run(*arguments)[0], module(*arguments))
