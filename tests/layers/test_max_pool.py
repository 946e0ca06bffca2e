import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn import functional

from speechzoo_models.layers import AdaptiveMaxPool2d
from speechzoo_models.layers.max_pool import CellMaxPool, adaptive_cells, sliding_cells, split_cells
from tests.layers.running import exported

SIZES = st.tuples(st.integers(1, 20), st.integers(1, 20))


def noise(*shape):
    """All negative, so that padding with zeros would show."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) - 2


@given(SIZES, SIZES)
@example((48, 15), (24, 7))
@example((24, 7), (12, 5))
@example((12, 5), (6, 3))
def test_both_forms_equal_adaptive_pooling(size, output_size):
    x = noise(2, 3, *size)
    expected = functional.adaptive_max_pool2d(x, output_size)
    assert torch.equal(AdaptiveMaxPool2d(output_size)(x), expected)
    rows, columns = (CellMaxPool(adaptive_cells(size[i], output_size[i]), 2 + i) for i in (0, 1))
    assert torch.equal(columns(rows(x)), expected)


@given(st.integers(4, 20), st.integers(2, 4), st.integers(1, 4), st.integers(0, 1))
def test_sliding_cells_equal_ordinary_pooling(size, kernel, stride, padding):
    x = noise(2, 3, size)
    pool = CellMaxPool(sliding_cells(size, kernel, stride, padding), 2)
    assert torch.equal(pool(x), functional.max_pool1d(x, kernel, stride, padding))


@given(st.integers(1, 20), st.integers(1, 20))
@example(7, 5)
def test_ordinary_pooling_and_the_cells_left_equal_adaptive_pooling(size, count):
    x = noise(2, 3, size)
    window, cells_left = split_cells(adaptive_cells(size, count))
    pooled = CellMaxPool(cells_left, 2)(functional.max_pool1d(x, *window))
    assert torch.equal(pooled, functional.adaptive_max_pool1d(x, count))


@pytest.mark.slow
def test_exports_where_the_sizes_do_not_divide(tmp_path):
    inputs, outputs = {"x": (noise(2, 3, 5, 7), ("batch", 3, 5, 7))}, {"y": ("batch", 3, 3, 5)}
    run = exported(AdaptiveMaxPool2d((3, 5)), tmp_path / "pool.onnx", inputs, outputs)
    x = noise(5, 3, 5, 7)
    assert torch.equal(run(x)[0], functional.adaptive_max_pool2d(x, (3, 5)))
