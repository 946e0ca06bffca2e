"""Quicker forms of the two stages that take nearly all the time.

Each computes the same function as the plain module that it is made from, and is tested against
it. Shapes that they do not cover keep the plain form.
"""

from __future__ import annotations

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from speechzoo_models.layers.folded_dft import FoldedDFT, FoldedPlan
from speechzoo_models.layers.max_pool import (
    AdaptiveMaxPool2d,
    CellMaxPool,
    adaptive_cells,
    sliding_cells,
)
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.toom_cook import ToomCookConv2d
from speechzoo_models.nisqa.framewise import Block, Cnn, Framewise
from speechzoo_models.nisqa.spectrogram import MelBands

__all__ = ["fast_bands", "fast_framewise"]

_RADIX = 32


def fast_bands(bands: MelBands) -> MelBands:
    """`bands` with the folded DFT, if the FFT size allows it."""
    return bands if bands.n_fft % (2 * _RADIX) else FoldedMelBands(bands)


def fast_framewise(framewise: Framewise, size: tuple[int, int], chunk: int) -> Framewise:
    """`framewise` on planes, for `chunk` segments of `size` (mels, frames), if it is a 3x3 CNN."""
    kernels = {m.kernel_size for m in framewise.modules() if isinstance(m, nn.Conv2d)}
    if isinstance(framewise, Cnn) and kernels == {(3, 3)}:
        return PlanarCnn(framewise, size, chunk)
    return framewise


class FoldedMelBands(MelBands):
    """`MelBands` with the folded DFT, which also leaves out the bins above the last band."""

    def __init__(self, plain: MelBands) -> None:
        nn.Module.__init__(self)
        self.n_fft, self.n_mels = plain.n_fft, plain.n_mels
        self.folded = FoldedDFT(plain.n_fft, _RADIX)
        self.register_buffer("edges", plain.edges, persistent=False)

    def prepare(self, sample_rate: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        groups = _RADIX
        if self.edges is not None:
            # Each group of bins covers `sample_rate / (2 * radix)` hertz.
            needed = (2 * _RADIX * self.edges[-1] / sample_rate).long() + 1
            groups = run_time_size(needed.clamp(max=_RADIX))
        bins, counted = (
            t.narrow(0, 0, groups).flatten() for t in (self.folded.bins, self.folded.counted)
        )
        return self.filterbank(bins, counted, sample_rate), *self.folded.plan(window, groups)

    def forward(self, rows: Tensor, hann: Tensor, *prepared: Tensor) -> Tensor:
        filterbank, *plan = prepared
        magnitudes: Tensor = self.folded((rows.flatten(1) * hann).T, FoldedPlan(*plan))
        return (filterbank @ magnitudes.flatten(0, 1)).T


class PlanarCnn(Framewise):
    """`Cnn` by Toom-Cook convolutions, on planes: `[frames, mels, channels, segments]`."""

    def __init__(self, plain: Cnn, size: tuple[int, int], chunk: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for block in plain.blocks:
            assert isinstance(block, Block)
            planar = PlanarBlock(block, size, chunk)
            self.blocks.append(planar)
            size = planar.output_size
        self.linear = copy.deepcopy(plain.linear)
        self.output_size = plain.output_size

    def forward(self, segments: Tensor) -> Tensor:
        """`[chunk, frames, mels]` -> `[chunk, output_size]`."""
        count, frames, mels = segments.shape
        planes = self.blocks(segments.flatten(1).T.reshape(frames, mels, 1, count))
        vectors: Tensor = self.linear(planes.permute(2, 1, 0, 3).flatten(0, 2).T)
        return vectors


class PlanarBlock(nn.Module):
    """`Block` with the norm folded in. Bias and ReLU commute with pooling, so they come last."""

    def __init__(self, plain: Block, size: tuple[int, int], chunk: int) -> None:
        super().__init__()
        conv = fuse_conv_bn_eval(plain.conv, plain.norm)
        assert conv.bias is not None
        padding = (int(conv.padding[0]), int(conv.padding[1]))
        # With one input channel there is no mixing to save, and the transforms would only cost.
        self.channels_first = conv.in_channels == 1
        kind = PatchConv2d if self.channels_first else ToomCookConv2d
        self.conv = kind(conv.weight, size, padding)

        height, width = (length + 2 * pad - 2 for length, pad in zip(size, padding, strict=True))
        self.pool = nn.Sequential()
        if plain.pool is not None:
            rows, columns = _cells(plain.pool, 0, height), _cells(plain.pool, 1, width)
            first = int(self.channels_first)
            self.pool = nn.Sequential(CellMaxPool(rows, first + 1), CellMaxPool(columns, first))
            height, width = len(rows), len(columns)
        self.output_size = (height, width)
        # Repeated for each segment, because broadcasting along the last axis is slow.
        self.bias = nn.Buffer(conv.bias.detach()[:, None].repeat(1, chunk))

    def forward(self, planes: Tensor) -> Tensor:
        """`[W, H, C, chunk]` -> `[W', H', C', chunk]`."""
        planes = self.pool(self.conv(planes))
        if self.channels_first:
            planes = planes.permute(1, 2, 0, 3)
        return torch.relu(planes + self.bias)


class PatchConv2d(nn.Module):
    """A 3x3 convolution of one-channel planes, as a single product with the gathered patches."""

    def __init__(self, weight: Tensor, size: tuple[int, int], padding: tuple[int, int]) -> None:
        super().__init__()
        height, width = size
        # Number the positions from 1, so that padding points at a row of zeros put before them.
        numbers = 1 + torch.arange(width * height).view(width, height)
        padded = nn.functional.pad(numbers, (padding[0], padding[0], padding[1], padding[1]))
        patches = padded.unfold(1, 3, 1).unfold(0, 3, 1)  # [W', H', kernel height, kernel width]
        self.patches = nn.Buffer(patches.flatten(2).permute(2, 0, 1).contiguous())
        self.weight = nn.Buffer(weight.detach().flatten(1).clone())

    def forward(self, planes: Tensor) -> Tensor:
        """`[W, H, 1, N]` -> `[out_channels, W', H', N]`."""
        rows = nn.functional.pad(planes.flatten(0, 2), (0, 0, 1, 0))
        patches = nn.functional.embedding(self.patches, rows)
        return (self.weight @ patches.flatten(1)).view(-1, *patches.shape[1:])


def _cells(pool: nn.MaxPool2d | AdaptiveMaxPool2d, axis: int, size: int) -> list[range]:
    if isinstance(pool, AdaptiveMaxPool2d):
        return adaptive_cells(size, pool.output_size[axis])
    settings = (pool.kernel_size, pool.stride, pool.padding)
    return sliding_cells(size, *(s if isinstance(s, int) else s[axis] for s in settings))
