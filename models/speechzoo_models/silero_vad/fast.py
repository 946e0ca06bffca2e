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
    """`Encoder` by matrix products, with a row for each step of each frame."""

    def __init__(self, plain: Encoder) -> None:
        super().__init__()
        self.plain = plain

    def forward(self, windows: Tensor) -> Tensor:
        """`[N, context and frame samples]` -> `[N, channels]`."""
        plain, config = self.plain, self.plain.config
        count = windows.shape[0]
        x = functional.pad(windows, (0, config.context_samples), mode="reflect")

        # In rows of one hop, the spectrum is a convolution whose channels are a row's samples.
        rows = x.reshape(count, -1, config.hop)
        basis = plain.basis.reshape(len(plain.basis), -1, config.hop).mT
        spectrum = _convolve(rows, basis, None, stride=1, padding=0)
        real, imaginary = (spectrum * spectrum).chunk(2, dim=1)
        x = (real + imaginary).sqrt()

        for conv in (plain.conv0, plain.conv1, plain.conv2, plain.conv3):
            steps = x.reshape(count, -1, conv.in_channels)
            x = _convolve(steps, conv.weight, conv.bias, conv.stride[0], padding=1).relu()
        return x


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    """`conv1d` over a fixed number of steps: `[N, steps, C]` -> `[N * output steps, C']`."""
    count, steps, _ = x.shape
    width = weight.shape[2]
    starts = range(-padding, steps + padding - width + 1, stride)
    # A tap that only ever meets the padding is left out.
    taps = range(max(-starts[-1], 0), min(steps + padding, width))
    matrix = weight[:, :, taps.start : taps.stop].mT.flatten(1)  # [C', taps * C]

    needed = [start + tap for start in starts for tap in taps]
    if needed != list(range(steps)):
        if padding:
            x = functional.pad(x, (0, 0, 0, 1))  # one step of zeros serves both ends
        positions = [step if 0 <= step < steps else steps for step in needed]
        x = x.index_select(1, torch.tensor(positions))
    return functional.linear(x.reshape(count * len(starts), -1), matrix, bias)
