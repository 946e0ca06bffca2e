"""How a layer sees its neighbours in time: in a whole clip, or in a chunk of a stream.

The decoder is written once against `Timeline`. In a clip, a convolution looks both ways. In a
stream the future has not arrived, so it keeps its last inputs and answers late by its reach.

Activations are ``[B, 1, T, C]``: images of height one with channels last; see `layers.layout`.
"""

import math
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import ISTFT
from speechzoo_models.layers.layout import channels_first, channels_last


class Convolution(nn.Conv2d):
    """A convolution along time that looks `reach` frames each way."""

    def __init__(
        self, inputs: int, outputs: int, taps: int, *, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, (1, taps), dilation=(1, dilation), groups=groups)
        self.reach = dilation * (taps - 1) // 2

    def over(self, x: Tensor, padding: int) -> Tensor:
        """``[B, 1, T, C]`` -> ``[B, 1, T + 2 * (padding - reach), C']``."""
        image = functional.conv2d(
            channels_first(x), self.weight, self.bias, 1, (0, padding), self.dilation, self.groups
        )
        return channels_last(image)


class Timeline(Protocol):
    """The three operations of the decoder that reach across frames."""

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        """``[B, 1, T, C]`` -> ``[B, 1, T, C']``, with zeros beyond each item's ends."""

    def align(self, x: Tensor, reach: int) -> Tensor:
        """Keep a residual ``[B, 1, T, C]`` in step with a branch that reaches so far."""

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        """Two ``[B, bins, T]`` -> ``[B, samples]``."""


class Clip:
    """A padded batch of ``count`` frames, of which each item has ``lengths`` ``[B]``."""

    def __init__(self, lengths: Tensor, count: int) -> None:
        self.lengths = lengths
        self.present = frame_mask(lengths, count).float()[:, None, :, None]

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
        self._latest: tuple[Tensor, Tensor]  # a convolution's input, without and with its past
        self._count = count
        self._now = memory  # where, in `_present`, the frames of the current layer start
        self._present = self._extend(frame_mask(lengths, count).float()[:, None, :, None], memory)

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        present = self._present.narrow(2, self._now, self._count)
        extended = self._extend(x * present, 2 * convolution.reach)
        self._now -= convolution.reach
        self._latest = (x, extended)
        return convolution.over(extended, 0)

    def align(self, x: Tensor, reach: int) -> Tensor:
        convolved, extended = self._latest
        if x is convolved:  # its past is in the state already
            return extended.narrow(2, reach, self._count)
        return self._extend(x, reach).narrow(2, 0, self._count)

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        earlier = istft.span - 1  # frames that overlap this chunk's first hop
        present = self._present.narrow(2, self._now - earlier, self._count + earlier).flatten(2)
        frames = self._extend(istft.frames(real, imaginary), earlier)
        waveform = istft.overlap_add(frames * present, present)
        return waveform.narrow(1, earlier * istft.hop_length, self._count * istft.hop_length)

    def next_state(self) -> Tensor:
        """``[B, size]``, once every layer has run."""
        return torch.cat(self._kept, dim=1)

    def _extend(self, x: Tensor, frames: int) -> Tensor:
        """Put the ``frames`` frames that came before ``x`` in front, on axis 2; keep the last."""
        shape = (x.shape[1], frames, *x.shape[3:])
        size = math.prod(shape)
        if self._state is None:
            past = x.new_zeros(x.shape[0], *shape)
        else:
            past = self._state[:, self._used : self._used + size].reshape(-1, *shape)
        self._used += size
        extended = torch.cat([past, x], dim=2)
        self._kept.append(extended.narrow(2, self._count, frames).reshape(-1, size))
        return extended


def frame_mask(lengths: Tensor, count: int) -> Tensor:
    """``[B]`` -> ``[B, count]``, True for the frames that an item has."""
    return torch.arange(count, device=lengths.device) < lengths[:, None]
