"""A 3x3 convolution of many small images with a quarter of the multiplications.

Convolving is multiplying polynomials, and a product of polynomials is fixed by its values at a
few points. Along one axis, `m` outputs of a 3-tap filter `w` are

    y = A^T [(G w) * (B^T x)]

with `m + 2` multiplications in place of `3 m` (Toom-Cook; Lavin and Gray, "Fast Algorithms for
Convolutional Neural Networks", 2016). The two axes nest. Only the middle product mixes channels,
so it dominates, and it is one batched matrix product.

Images are laid out as *planes*, `[width, height, batch, channels]`, so that every step is a matrix
product and nothing is ever transposed. The batch gives the middle product its rows, of which any
number will do.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

__all__ = ["ToomCookConv2d", "toom_cook_matrices"]

# Rounding error grows quickly with the number of points, the last of which is at infinity. float32
# bears ten along one axis, and eight along each of two.
_POINTS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 0.75, -4 / 3)
_TAPS = 3
_WIDEST_TILE = 6  # the `m` of eight points; a longer axis is cut into tiles


class ToomCookConv2d(nn.Module):
    """`conv2d(x, weight, padding=padding)` without bias, for one image size, on planes.

    The weight is an argument of each call, and its transform is arithmetic that export folds.

    Args:
        size: Height and width of the images.
        padding: Zeros added on each side, in height and width.
    """

    def __init__(self, size: tuple[int, int], padding: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        rows, columns = _plan(size[0], padding[0]), _plan(size[1], padding[1])
        self.output_size = (sum(map(len, rows.outputs)), sum(map(len, columns.outputs)))
        # Row tiles of one size have the same G. Ordered by point and then by tile, they share one
        # middle product, as a longer batch would.
        alike = len({tile.shape for tile in rows.outputs}) == 1
        row_taps = rows.taps[0] if alike else torch.cat(rows.taps)
        by_point = torch.arange(len(rows.inputs)).reshape(-1, len(row_taps)).T.flatten()
        rows_in, rows_out = rows.inputs[by_point], torch.block_diag(*rows.outputs)[:, by_point]
        # G of both axes as one matrix, which takes a kernel's nine taps at once.
        taps = torch.kron(torch.cat(columns.taps), row_taps)

        self.taps = nn.Buffer(taps, persistent=False)  # [points, 9], in float64
        self.rows_in = nn.Buffer(rows_in.float(), persistent=False)
        self.columns_in = nn.Buffer(columns.inputs.float(), persistent=False)
        self.columns_out = nn.Buffer(torch.block_diag(*columns.outputs).float(), persistent=False)
        self.rows_out = nn.Buffer(rows_out.float(), persistent=False)

    def forward(self, x: Tensor, weight: Tensor) -> Tensor:
        """`[W, H, N, in]` and `[out, in, 3, 3]` -> `[W', H', N, out]`."""
        width, height, _, in_channels = x.shape
        out_channels = weight.shape[0]
        column_points, row_points = self.columns_out.shape[1], self.rows_out.shape[1]

        kernels = weight.permute(3, 2, 1, 0).reshape(_TAPS * _TAPS, -1)
        mix = (self.taps @ kernels.double()).float()  # G w
        mix = mix.reshape(-1, in_channels, out_channels)

        x = self.rows_in @ x.reshape(width, height, -1)  # B^T x, one axis after the other
        x = self.columns_in @ x.reshape(width, -1)
        x = x.reshape(len(mix), -1, in_channels) @ mix  # at each point
        x = self.columns_out @ x.reshape(column_points, -1)  # A^T, likewise
        x = self.rows_out @ x.reshape(len(x), row_points, -1)
        return x.reshape(self.output_size[1], self.output_size[0], -1, out_channels)


class _Plan(NamedTuple):
    """The three matrices for one axis, in float64."""

    inputs: Tensor  # B^T, [points, size]
    taps: list[Tensor]  # G of each tile, [its points, 3]
    outputs: list[Tensor]  # A^T of each tile, [its outputs, its points]


def _plan(size: int, padding: int) -> _Plan:
    """Cover the axis with tiles. Padding is zero, so its columns of `B^T` are simply left out."""
    identity = torch.eye(size + 2 * padding, dtype=torch.float64)
    pad = identity[:, padding : padding + size]  # the matrix that pads an axis with zeros
    output_size = len(pad) - _TAPS + 1
    tiles = torch.arange(output_size).tensor_split(math.ceil(output_size / _WIDEST_TILE))

    inputs, taps, outputs = [], [], []
    for tile in tiles:
        of_inputs, of_taps, of_outputs = toom_cook_matrices(len(tile))
        start = int(tile[0])
        inputs.append(of_inputs @ pad[start : start + len(of_inputs)])
        taps.append(of_taps)
        outputs.append(of_outputs)
    return _Plan(torch.cat(inputs), taps, outputs)


def toom_cook_matrices(outputs: int) -> tuple[Tensor, Tensor, Tensor]:
    """`B^T`, `G` and `A^T` for so many outputs of a 3-tap filter, in float64."""
    points = outputs + _TAPS - 1
    interpolate = torch.linalg.inv(_vandermonde(points, points))
    return interpolate.T, _vandermonde(points, _TAPS), _vandermonde(points, outputs).T


def _vandermonde(points: int, terms: int) -> Tensor:
    """Evaluates a polynomial of `terms` coefficients at `points` points, the last at infinity."""
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)
    at_infinity = torch.eye(terms, dtype=torch.float64)[-1:]
    return torch.cat([torch.linalg.vander(finite, N=max(terms, 2))[:, :terms], at_infinity])
