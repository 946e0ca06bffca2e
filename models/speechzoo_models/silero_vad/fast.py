"""A quicker form of the encoder, which computes the same function from the same parameters.

The encoder convolves at most four steps, too few for a convolution kernel to get up to speed. Here
each layer is one matrix product over all frames, with the steps that it needs laid side by side.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.silero_vad.model import Encoder, VadModel

__all__ = ["accelerate"]


def accelerate(model: VadModel) -> VadModel:
    """A model that shares the weights of this one, and gives the same probabilities sooner."""
    weights = model.state_dict(keep_vars=True).values()
    twin = copy.deepcopy(model, memo={id(tensor): tensor for tensor in weights})
    twin.set_submodule("encoder", FastEncoder(twin.encoder))
    return twin.eval()


class FastEncoder(nn.Module):
    """`Encoder` by matrix products. Its sequences are `[N, steps, channels]`."""

    def __init__(self, plain: Encoder) -> None:
        super().__init__()
        self.plain = plain

    def forward(self, windows: Tensor) -> Tensor:
        """`[N, context and frame samples]` -> `[N, channels]`."""
        plain, config = self.plain, self.plain.config
        x = functional.pad(windows, (0, config.context_samples), mode="reflect")

        # In rows of one hop, the spectrum is a convolution whose channels are a row's samples.
        rows = x.reshape(x.shape[0], -1, config.hop)
        basis = plain.basis.reshape(len(plain.basis), -1, config.hop).mT
        spectrum = convolve(rows, basis, None, stride=1, padding=0)
        real, imaginary = (spectrum * spectrum).chunk(2, dim=2)
        x = (real + imaginary).sqrt()

        for conv in (plain.conv0, plain.conv1, plain.conv2, plain.conv3):
            x = convolve(x, conv.weight, conv.bias, conv.stride[0], padding=1).relu()
        return x[:, 0]


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    """`conv1d` of `[N, steps, C]`, for a fixed number of steps."""
    count, steps, _ = x.shape
    starts = range(-padding, steps + padding - weight.shape[2] + 1, stride)
    # A tap that only ever meets the padding is left out.
    taps = range(max(-starts[-1], 0), min(steps + padding, weight.shape[2]))
    matrix = weight[:, :, taps.start : taps.stop].mT.flatten(1)  # [out, taps * C]

    needed = [start + tap for start in starts for tap in taps]
    if needed != list(range(steps)):
        if padding:
            x = functional.pad(x, (0, 0, 0, 1))  # one step of zeros serves both ends
        positions = [step if 0 <= step < steps else steps for step in needed]
        x = x.index_select(1, torch.tensor(positions))
    y = functional.linear(x.reshape(count * len(starts), -1), matrix, bias)
    return y.reshape(count, len(starts), -1)
