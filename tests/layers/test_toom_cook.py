import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from speechzoo_models.layers.toom_cook import ToomCookConv2d


@given(
    size=st.tuples(st.integers(1, 26), st.integers(3, 15)),
    padding=st.tuples(st.integers(1, 2), st.integers(0, 1)),
)
@example(size=(24, 7), padding=(1, 1))
@example(size=(6, 3), padding=(1, 0))
def test_equals_the_direct_convolution(size, padding):
    torch.manual_seed(0)
    weight, x = torch.randn(5, 4, 3, 3), torch.randn(2, 4, *size)
    expected = torch.conv2d(x.double(), weight.double(), padding=padding)

    actual = ToomCookConv2d(weight, size, padding)(x.permute(3, 2, 1, 0)).permute(3, 2, 1, 0)

    assert actual.shape == expected.shape
    assert (actual - expected).abs().max() < 2e-5 * expected.abs().max()


def test_mixes_channels_at_a_fifth_of_the_products():
    layer = ToomCookConv2d(torch.zeros(1, 1, 3, 3), (12, 5))
    assert len(layer.mix) == 112  # against 12 * 5 * 9


def test_refuses_other_kernels():
    with pytest.raises(ValueError, match="3x3"):
        ToomCookConv2d(torch.zeros(1, 1, 3, 1), (8, 8))
