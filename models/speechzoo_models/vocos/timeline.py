"""How a layer sees its neighbours in time: in a whole clip, or in a chunk of a stream.

The decoder is written once against `Timeline`. In a clip, a convolution looks both ways. In a
stream the future has not arrived, so it keeps its last inputs, and its output has a latency of as
many frames as it looks ahead.
"""

import math
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import ISTFT
from speechzoo_models.layers.layout import channels_first, channels_last


class Convolution(nn.Conv1d):
    """A convolution along time that looks `reach` frames each way, with channels last."""

    def __init__(
        self, inputs: int, outputs: int, kernel_size: int, *, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, kernel_size, dilation=dilation, groups=groups)
        self.reach = dilation * (kernel_size - 1) // 2

    def kernel(self) -> Tensor:
        """`[outputs, inputs / groups, kernel_size]`."""
        return self.weight

    def over(self, x: Tensor, padding: int) -> Tensor:
        """`[B, T, C]` -> `[B, T + 2 * (padding - reach), C']`.

        It runs on images of height one, for which onnxruntime has faster kernels.
        """
        image = functional.conv2d(
            channels_first(x.unsqueeze(1)),
            self.kernel().unsqueeze(2),
            self.bias,
            padding=(0, padding),
            dilation=(1, self.dilation[0]),
            groups=self.groups,
        )
        return channels_last(image).flatten(1, 2)


class Timeline(Protocol):
    """The three operations of the decoder that reach across frames."""

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        """`[B, T, C]` -> `[B, T, C']`, with zeros beyond each item's ends."""

    def align(self, x: Tensor, reach: int) -> Tensor:
        """Keep a residual `[B, T, C]` in step with a branch that looks `reach` frames ahead."""

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        """Two `[B, bins, T]` -> `[B, samples]`."""


class Clip:
    """A padded batch of `count` frames, of which each item has `lengths` `[B]`."""

    def __init__(self, lengths: Tensor, count: int) -> None:
        self._lengths = lengths
        self._present = frame_mask(lengths, count).float().unsqueeze(2)

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        return convolution.over(x * self._present, padding=convolution.reach)

    def align(self, x: Tensor, reach: int) -> Tensor:
        return x

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        waveform: Tensor = istft(real, imaginary, self._lengths)
        return waveform


class Chunk:
    """The next `count` frames of a stream, of which `lengths` `[B]` precede its end.

    `state` `[B, size]` holds every layer's last inputs, in the order the layers run. Zeros, or
    None, start a stream. `memory` is how many frames back the deepest layer looks.
    """

    def __init__(self, lengths: Tensor, count: int, state: Tensor | None, memory: int) -> None:
        self._count = count
        self._state = state
        self._state_used = 0
        self._next_state: list[Tensor] = []
        self._last_input: tuple[Tensor, Tensor]  # of a convolution, without and with its past
        present = frame_mask(lengths, count).float().unsqueeze(2)
        self._present = self._with_past(present, memory)
        self._now = memory  # where, in `_present`, the frames of the current layer start

    def convolve(self, convolution: Convolution, x: Tensor) -> Tensor:
        present = self._present.narrow(1, self._now, self._count)
        extended = self._with_past(x * present, 2 * convolution.reach)
        self._now -= convolution.reach
        self._last_input = (x, extended)
        return convolution.over(extended, padding=0)

    def align(self, x: Tensor, reach: int) -> Tensor:
        convolved, extended = self._last_input
        if x is convolved:  # its past is in the state already
            return extended.narrow(1, reach, self._count)
        return self._with_past(x, reach).narrow(1, 0, self._count)

    def invert(self, istft: ISTFT, real: Tensor, imaginary: Tensor) -> Tensor:
        earlier = istft.span - 1  # frames that overlap this chunk's first hop
        present = self._present.narrow(1, self._now - earlier, self._count + earlier).mT
        frames = self._with_past(istft.frames(real, imaginary), earlier, time_axis=2)
        waveform = istft.overlap_add(frames * present, present)
        return waveform.narrow(1, earlier * istft.hop_length, self._count * istft.hop_length)

    def next_state(self) -> Tensor:
        """`[B, size]`, once every layer has run."""
        return torch.cat(self._next_state, dim=1)

    def _with_past(self, x: Tensor, frames: int, time_axis: int = 1) -> Tensor:
        """Put the frames that came before `x` in front of it, and keep as many for next time."""
        shape = (frames, x.shape[2]) if time_axis == 1 else (x.shape[1], frames)
        size = math.prod(shape)
        if self._state is None:
            past = x.new_zeros(x.shape[0], *shape)
        else:
            past = self._state.narrow(1, self._state_used, size).reshape(-1, *shape)
        self._state_used += size

        extended = torch.cat([past, x], dim=time_axis)
        latest = extended.narrow(time_axis, self._count, frames)
        self._next_state.append(latest.reshape(-1, size))
        return extended


def frame_mask(lengths: Tensor, count: int) -> Tensor:
    """`[B]` -> `[B, count]`, True for the frames that an item has."""
    return torch.arange(count, device=lengths.device) < lengths[:, None]
