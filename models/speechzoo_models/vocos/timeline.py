"""How a layer sees its neighbours in time: in a whole clip, or in a chunk of a stream.

The decoder is written once against `Timeline`. In a clip, a convolution looks both ways. In a
stream the future has not arrived, so it keeps its last inputs and answers late by its reach.
"""

import math
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import ISTFT


class Convolution(nn.Conv2d):
    """A 1-D convolution over ``[B, T, C]`` that keeps the length.

    It is 2-D with a height of one because onnxruntime has blocked kernels for that form only, and
    merges the transposes into them.
    """

    def __init__(
        self, inputs: int, outputs: int, taps: int, *, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, (1, taps), dilation=(1, dilation), groups=groups)
        self.reach = dilation * (taps - 1) // 2

    def over(self, x: Tensor, padding: int) -> Tensor:
        """``[B, T, C]`` -> ``[B, T + 2 * (padding - reach), C']``."""
        image = functional.conv2d(
            to_image(x), self.weight, self.bias, 1, (0, padding), self.dilation, self.groups
        )
        return from_image(image)


def to_image(x: Tensor) -> Tensor:
    """``[B, T, C]`` -> ``[B, C, 1, T]``."""
    return x[:, None].permute(0, 3, 1, 2)


def from_image(image: Tensor) -> Tensor:
    """``[B, C, 1, T]`` -> ``[B, T, C]``."""
    return image.permute(0, 2, 3, 1).flatten(1, 2)


class Timeline(Protocol):
    """The three operations of the decoder that reach across frames."""

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        """``[B, T, C]`` -> ``[B, T, C']``, with zeros beyond each item's ends."""

    def align(self, x: Tensor, reach: int) -> Tensor:
        """Keep a residual ``[B, T, C]`` in step with a branch whose convolutions reach so far."""

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        """Two ``[B, bins, T]`` -> ``[B, samples]``."""


class Clip:
    """A padded batch of ``count`` frames, of which each item has ``lengths`` ``[B]``."""

    def __init__(self, lengths: Tensor, count: int) -> None:
        self.lengths = lengths
        self.present = frame_mask(lengths, count).float()[:, :, None]

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        return convolution.over(x * self.present, convolution.reach)

    def align(self, x: Tensor, reach: int) -> Tensor:
        return x

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        waveform: Tensor = istft(real, imaginary, self.lengths)
        return waveform


class Chunk:
    """The next ``count`` frames of a stream, of which ``lengths`` ``[B]`` precede its end.

    ``state`` ``[B, size]`` holds every layer's last inputs, in the order the layers run. Zeros, or
    None, start a stream. ``memory`` is how many frames back the deepest layer looks.
    """

    def __init__(self, lengths: Tensor, count: int, state: Tensor | None, memory: int) -> None:
        self._state, self._used = state, 0
        self._kept: list[Tensor] = []
        self._count = count
        self._now = memory  # where, in `_present`, the frames of the current layer start
        self._present = self._extend(frame_mask(lengths, count).float()[:, :, None], memory)

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        x = x * self._present.narrow(1, self._now, self._count)
        self._now -= convolution.reach
        return convolution.over(self._extend(x, 2 * convolution.reach), 0)

    def align(self, x: Tensor, reach: int) -> Tensor:
        return self._extend(x, reach).narrow(1, 0, self._count)

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        earlier = istft.span - 1  # frames that overlap this chunk's first hop
        present = self._present.narrow(1, self._now - earlier, self._count + earlier).mT
        frames = self._extend(istft.frames(real, imaginary), earlier, axis=2)
        waveform = istft.overlap_add(frames * present, present)
        return waveform.narrow(1, earlier * istft.hop_length, self._count * istft.hop_length)

    def next_state(self) -> Tensor:
        """``[B, size]``, once every layer has run."""
        return torch.cat(self._kept, dim=1)

    def _extend(self, x: Tensor, frames: int, axis: int = 1) -> Tensor:
        """Put the ``frames`` frames that came before ``x`` in front of it, and keep the last."""
        shape = [x.shape[0], *(frames if i == axis else x.shape[i] for i in (1, 2))]
        size = math.prod(shape[1:])
        if self._state is None:
            past = x.new_zeros(shape)
        else:
            past = self._state[:, self._used : self._used + size].reshape(-1, *shape[1:])
        self._used += size
        extended = torch.cat([past, x], dim=axis)
        self._kept.append(extended.narrow(axis, self._count, frames).reshape(-1, size))
        return extended


def frame_mask(lengths: Tensor, count: int) -> Tensor:
    """``[B]`` -> ``[B, count]``, True for the frames that an item has."""
    return torch.arange(count, device=lengths.device) < lengths[:, None]
