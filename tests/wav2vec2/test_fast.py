"""Winograd's convolution against the plain one, at every length of a last tile."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from speechzoo_conversion.sources import Sources
from speechzoo_conversion.wav2vec2.converter import convert
from speechzoo_models.wav2vec2.config import Config
from speechzoo_models.wav2vec2.fast import WinogradConvLayer
from speechzoo_models.wav2vec2.model import ConvLayer


@pytest.fixture(scope="module")
def layers(xlsr):
    config = Config(**convert(Sources("wav2vec2", checkpoint=xlsr)).hyperparameters["config"])
    torch.manual_seed(0)
    plain, fast = ConvLayer(config, 1).double(), WinogradConvLayer(config, 1).double()
    fast.load_state_dict(plain.state_dict())
    return plain, fast


@given(batch=st.integers(1, 3), steps=st.integers(3, 40))
def test_it_gives_the_plain_layers_numbers(layers, batch, steps):
    plain, fast = layers
    x = torch.randn(batch, steps, plain.conv.in_channels, dtype=torch.float64)
    lengths = torch.full((batch,), steps)
    torch.testing.assert_close(fast(x, lengths), plain(x, lengths), atol=1e-12, rtol=0)


@pytest.mark.parametrize("length", range(3, 15))
def test_padding_does_not_even_change_the_rounding(layers, length):
    _, fast = layers
    x = torch.randn(1, 20, fast.conv.in_channels, dtype=torch.float64)
    expected, [count] = fast(x, torch.tensor([length]))
    x[:, length:] *= 1e6
    actual, _ = fast(x, torch.tensor([length]))
    assert torch.equal(actual[:, :count], expected[:, :count])
