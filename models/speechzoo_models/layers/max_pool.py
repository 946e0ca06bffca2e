"""Max pooling over *cells*: the ranges of input positions behind each output position.

`adaptive_max_pool2d` exports only when the output size divides the input size. But once the input
size is known, its cells are just a list, and any list of cells can be pooled with plain operators.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

__all__ = [
    "AdaptiveMaxPool2d",
    "CellMaxPool",
    "Pool",
    "adaptive_cells",
    "pooling_cells",
    "sliding_cells",
    "split_cells",
]


class AxisPool(NamedTuple):
    """Ordinary pooling along one axis."""

    kernel: int
    stride: int
    padding: int


_NO_POOLING = AxisPool(kernel=1, stride=1, padding=0)


def adaptive_cells(size: int, count: int) -> list[range]:
    """The cells of PyTorch's adaptive pooling from `size` positions to `count`.

    They may overlap and differ in width. From 7 to 5 they are 0-1, 1-2, 2-4, 4-5 and 5-6.
    """
    return [range(i * size // count, math.ceil((i + 1) * size / count)) for i in range(count)]


def sliding_cells(size: int, kernel: int, stride: int, padding: int = 0) -> list[range]:
    """The cells of ordinary max pooling."""
    starts = range(-padding, size + padding - kernel + 1, stride)
    return [range(max(start, 0), min(start + kernel, size)) for start in starts]


class AdaptiveMaxPool2d(nn.Module):
    """`nn.AdaptiveMaxPool2d` for inputs whose height and width are fixed at export."""

    def __init__(self, output_size: Sequence[int]) -> None:
        super().__init__()
        height, width = output_size
        self.output_size = (height, width)

    def forward(self, x: Tensor) -> Tensor:
        """`[B, C, H, W]` -> `[B, C, *output_size]`."""
        row_cells = adaptive_cells(x.shape[2], self.output_size[0])
        column_cells = adaptive_cells(x.shape[3], self.output_size[1])
        down, across = _as_sliding(row_cells), _as_sliding(column_cells)

        # Ordinary pooling serves an axis whose cells are regular. Others go cell by cell.
        if down or across:
            windows = (down or _NO_POOLING, across or _NO_POOLING)
            kernel, stride, padding = zip(*windows, strict=True)
            x = nn.functional.max_pool2d(x, kernel, stride, padding)
        if down is None:
            x = _max_of_each(x, row_cells, dim=2)
        if across is None:
            x = _max_of_each(x, column_cells, dim=3)
        return x


Pool = nn.MaxPool2d | AdaptiveMaxPool2d


def pooling_cells(pool: Pool, size: tuple[int, int]) -> tuple[list[range], list[range]]:
    """The cells of a pooling layer along the height and the width of images of this size."""

    def along(axis: int) -> list[range]:
        if isinstance(pool, AdaptiveMaxPool2d):
            return adaptive_cells(size[axis], pool.output_size[axis])
        settings = (pool.kernel_size, pool.stride, pool.padding)
        kernel, stride, padding = (s if isinstance(s, int) else s[axis] for s in settings)
        return sliding_cells(size[axis], kernel, stride, padding)

    return along(0), along(1)


def split_cells(cells: Sequence[range]) -> tuple[AxisPool, list[range]]:
    """The same pooling in two steps: an ordinary one, and then cells of its result.

    If the cells are regular, the first step does it all, and the second has cells of one.
    Otherwise the first slides the narrowest cell along, and the second picks from its maxima.
    """
    if window := _as_sliding(cells):
        return window, sliding_cells(len(cells), 1, 1)
    kernel = min(map(len, cells))
    return AxisPool(kernel, 1, 0), [range(cell.start, cell.stop - kernel + 1) for cell in cells]


class CellMaxPool(nn.Module):
    """The maximum over each cell along one axis. Fast when long rows follow that axis."""

    def __init__(self, cells: Sequence[range], dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.width = max(map(len, cells))
        # A short cell repeats its last position, which leaves its maximum as it is.
        positions = [cell[min(i, len(cell) - 1)] for cell in cells for i in range(self.width)]
        self.consecutive = positions == list(range(len(positions)))
        self.positions = nn.Buffer(torch.tensor(positions), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """`[..., size, ...]` -> `[..., cells, ...]`."""
        if not (self.consecutive and x.shape[self.dim] == len(self.positions)):
            x = x.index_select(self.dim, self.positions)
        if self.width == 1:
            return x
        return torch.unflatten(x, self.dim, (-1, self.width)).amax(self.dim + 1)


def _max_of_each(x: Tensor, cells: Sequence[range], dim: int) -> Tensor:
    parts = [x.narrow(dim, cell.start, len(cell)) for cell in cells]
    return torch.cat([part.amax(dim, keepdim=True) for part in parts], dim)


def _as_sliding(cells: Sequence[range]) -> AxisPool | None:
    """The ordinary pooling that has these cells, if there is one."""
    size, kernel = cells[-1].stop, max(map(len, cells))
    for padding in range(kernel // 2 + 1):
        for stride in range(1, kernel + 1):
            if sliding_cells(size, kernel, stride, padding) == list(cells):
                return AxisPool(kernel, stride, padding)
    return None
