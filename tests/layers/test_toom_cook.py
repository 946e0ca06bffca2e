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

    actual = ToomCookConv2d(size, padding)(x.permute(3, 2, 0, 1), weight).permute(2, 3, 1, 0)

    assert actual.shape == expected.shape
    assert (actual - expected).abs().max() < 2e-5 * expected.abs().max()
