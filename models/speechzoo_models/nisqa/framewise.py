"""The first stage: each segment of the spectrogram, on its own, to one vector.

Every module maps `[segments, frames, mels]` to `[segments, output_size]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from speechzoo_models.layers.max_pool import AdaptiveMaxPool2d

__all__ = ["Block", "Cnn", "Framewise", "build_framewise"]


class Framewise(nn.Module):
    """Base of the framewise stages, which treat a segment as an image of mels by frames."""

    output_size: int

    def forward(self, segments: Tensor) -> Tensor:
        """`[segments, frames, mels]` -> `[segments, output_size]`."""
        return self.encode(segments.mT[:, None])

    def encode(self, images: Tensor) -> Tensor:
        """`[segments, 1, mels, frames]` -> `[segments, output_size]`."""
        raise NotImplementedError


class Block(nn.Module):
    """Convolution, batch norm, ReLU and perhaps max pooling."""

    def __init__(self, conv: nn.Conv2d, pool: nn.MaxPool2d | AdaptiveMaxPool2d | None) -> None:
        super().__init__()
        self.conv = conv
        self.norm = nn.BatchNorm2d(conv.out_channels)
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        """`[N, C, H, W]` -> `[N, C', H', W']`."""
        x = self.norm(self.conv(x)).relu()
        pooled: Tensor = x if self.pool is None else self.pool(x)
        return pooled


class Cnn(Framewise):
    """Six blocks, pooled after the first, second and fourth, and perhaps a linear layer.

    Args:
        channels: Widths of the first block, the second, and the other four.
        kernel_size: In mels and frames.
        pool_sizes: The sizes after each pooling (the original's `adapt`), where the last block
            then spans the whole width. None halves a 48 x 15 segment each time (`standard`).
        output_size: Width of the linear layer, or None for none.
    """

    def __init__(
        self,
        channels: Sequence[int],
        kernel_size: Sequence[int],
        pool_sizes: Sequence[Sequence[int]] | None,
        output_size: int | None,
    ) -> None:
        super().__init__()
        height, width = kernel_size
        shapes = [((height, width), (1, width // 2))] * 6
        pools: Sequence[nn.MaxPool2d | AdaptiveMaxPool2d]
        if pool_sizes is None:
            pools = [nn.MaxPool2d((2, 2), (2, 2), (0, padding)) for padding in (1, 0, 0)]
            positions = 6 * 2
        else:
            pools = [AdaptiveMaxPool2d(size) for size in pool_sizes]
            positions, last_width = pool_sizes[-1]
            shapes[-1] = ((height, last_width), (1, 0))
        widths = pairwise([1, *channels, *[channels[-1]] * 3])
        after = [pools[0], pools[1], None, pools[2], None, None]
        self.blocks = nn.ModuleList(
            Block(nn.Conv2d(*width, kernel, padding=padding), pool)
            for width, (kernel, padding), pool in zip(widths, shapes, after, strict=True)
        )
        self.linear, self.output_size = _projection(channels[-1] * positions, output_size)

    def encode(self, images: Tensor) -> Tensor:
        for block in self.blocks:
            images = block(images)
        vectors: Tensor = self.linear(images.flatten(1))
        return vectors


class FeedForward(Framewise):
    """Four linear layers over the flattened segment (the original's `dff`)."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        sizes = [input_size, *[output_size] * 3]
        self.norm = nn.BatchNorm2d(1)
        self.linears = nn.ModuleList(nn.Linear(size, output_size) for size in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(output_size) for _ in sizes)
        self.output_size = output_size

    def encode(self, images: Tensor) -> Tensor:
        x: Tensor = self.norm(images).flatten(1)
        for linear, norm in zip(self.linears, self.norms, strict=True):
            x = norm(linear(x)).relu()
        return x


class Flatten(Framewise):
    """The normalised segment itself, perhaps projected (the original's `skip`)."""

    def __init__(self, input_size: int, output_size: int | None) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(1)
        self.linear, self.output_size = _projection(input_size, output_size)

    def encode(self, images: Tensor) -> Tensor:
        vectors: Tensor = self.linear(self.norm(images).flatten(1))
        return vectors


def build_framewise(input_size: int, kind: str, **options: Any) -> Framewise:
    """The stage called `kind`, for segments of `input_size` values."""
    match kind:
        case "cnn":
            return Cnn(**options)
        case "feed_forward":
            return FeedForward(input_size, **options)
        case "flatten":
            return Flatten(input_size, **options)
    raise ValueError(f"The framewise kind must be cnn, feed_forward or flatten, not {kind!r}.")


def _projection(input_size: int, output_size: int | None) -> tuple[nn.Module, int]:
    if output_size is None:
        return nn.Identity(), input_size
    return nn.Linear(input_size, output_size), output_size
