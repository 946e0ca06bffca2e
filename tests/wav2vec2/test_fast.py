"""The fast convolutions against the plain one, at every length of a last tile."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from speechzoo_conversion.sources import Sources
from speechzoo_conversion.wav2vec2 import convert
from speechzoo_models.wav2vec2 import Config
from speechzoo_models.wav2vec2.fast import WinogradConvLayer
from speechzoo_models.wav2vec2.model import ConvLayer


def test_winograd_gives_the_plain_convolution(xlsr):
    config = Config(**convert(Sources("wav2vec2", checkpoint=xlsr)).hyperparameters["config"])
    torch.manual_seed(0)
    plain, fast = ConvLayer(config, 1).double(), WinogradConvLayer(config, 1).double()
    fast.load_state_dict(plain.state_dict())

    @given(batch=st.integers(1, 3), steps=st.integers(3, 40))
    def check(batch, steps):
        x = torch.randn(batch, steps, plain.conv.in_channels, dtype=torch.float64)
        torch.testing.assert_close(fast.convolve(x), plain.convolve(x), atol=1e-12, rtol=0)

    check()
