"""A 3x3 convolution of many small images with a quarter of the multiplications.

Convolving is multiplying polynomials, and a product of polynomials is fixed by its values at a
few points. Along one axis, `m` outputs of a 3-tap filter `w` are

    y = A^T [(G w) * (B^T x)]

with `m + 2` multiplications in place of `3 m` (Toom-Cook; Lavin and Gray, "Fast Algorithms for
Convolutional Neural Networks", 2016). The two axes nest. Only the middle product mixes channels,
so it dominates, and it is one batched matrix product.

Images are laid out as *planes*, `[width, height, channels, batch]`, so that every step is a
matrix product from the left and nothing is ever transposed.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

__all__ = ["ToomCookConv2d"]

# Rounding error grows quickly with the number of points; these eight (with infinity) are the most
# that float32 bears.
_POINTS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
_TAPS = 3
_WIDEST_TILE = len(_POINTS) + 2 - _TAPS


class ToomCookConv2d(nn.Module):
    """`conv2d(x, weight, padding=padding)` without bias, for one image size, on planes.

    Args:
        weight: `[out_channels, in_channels, 3, 3]`.
        size: Height and width of the images.
        padding: Zeros added on each side, in height and width.
    """

    def __init__(
        self, weight: Tensor, size: tuple[int, int], padding: tuple[int, int] = (1, 1)
    ) -> None:
        super().__init__()
        if weight.shape[2:] != (_TAPS, _TAPS):
            raise ValueError(f"The kernel must be 3x3, not {tuple(weight.shape[2:])}.")
        rows, columns = _plan(size[0], padding[0]), _plan(size[1], padding[1])
        mixed = torch.einsum("ph,qw,oihw->qpoi", rows.taps, columns.taps, weight.detach().double())
        self.mix = nn.Buffer(mixed.flatten(0, 1).float().contiguous())
        self.rows_in = nn.Buffer(rows.inputs.float())
        self.columns_in = nn.Buffer(columns.inputs.float())
        self.columns_out = nn.Buffer(torch.block_diag(*columns.outputs).float())
        # Tiles of one size share a small matrix, in place of a large one that is mostly zeros.
        alike = len({tile.shape for tile in rows.outputs}) == 1
        self.rows_out = nn.Buffer(torch.block_diag(*rows.outputs[: 1 if alike else None]).float())

    def forward(self, x: Tensor) -> Tensor:
        """`[W, H, in_channels, N]` -> `[W', H', out_channels, N]`."""
        width, height, in_channels, batch = x.shape
        points, out_channels, _ = self.mix.shape
        x = self.rows_in @ x.reshape(width, height, -1)
        x = self.columns_in @ x.reshape(width, -1)
        x = self.mix @ x.reshape(points, in_channels, batch)
        x = self.columns_out @ x.reshape(self.columns_out.shape[1], -1)
        x = self.rows_out @ x.reshape(-1, self.rows_out.shape[1], out_channels * batch)
        return x.reshape(self.columns_out.shape[0], -1, out_channels, batch)


class _Plan(NamedTuple):
    """The three matrices for one axis, in float64."""

    inputs: Tensor  # B^T, [points, size]
    taps: Tensor  # G, [points, 3]
    outputs: list[Tensor]  # A^T of each tile, [its outputs, its points]


def _plan(size: int, padding: int) -> _Plan:
    """Cover the axis with tiles. Padding is zero, so its columns of `B^T` are simply left out."""
    padded = torch.eye(size + 2 * padding, dtype=torch.float64)[:, padding : padding + size]
    count = len(padded) - _TAPS + 1
    inputs, taps, outputs = [], [], []
    for tile in torch.arange(count).tensor_split(-(-count // _WIDEST_TILE)):
        start, points = int(tile[0]), len(tile) + _TAPS - 1
        interpolate = torch.linalg.inv(_vandermonde(points, points))
        inputs.append(interpolate.T @ padded[start : start + points])
        taps.append(_vandermonde(points, _TAPS))
        outputs.append(_vandermonde(points, len(tile)).T)
    return _Plan(torch.cat(inputs), torch.cat(taps), outputs)


def _vandermonde(points: int, terms: int) -> Tensor:
    """Evaluates a polynomial of `terms` coefficients at `points` points, the last at infinity."""
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)
    at_infinity = torch.eye(terms, dtype=torch.float64)[-1:]
    return torch.cat([torch.linalg.vander(finite, N=max(terms, 2))[:, :terms], at_infinity])
