"""Max pooling over *cells*: the ranges of input positions behind each output position.

`adaptive_max_pool2d` exports only when the output size divides the input size. But once the input
size is known, its cells are just a list, and any list of cells can be pooled with plain operators.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

__all__ = ["AdaptiveMaxPool2d", "CellMaxPool", "adaptive_cells", "sliding_cells"]


def adaptive_cells(size: int, count: int) -> list[range]:
    """The cells of PyTorch's adaptive pooling from `size` positions to `count`."""
    return [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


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
        cells = [adaptive_cells(x.shape[2 + i], self.output_size[i]) for i in range(2)]
        windows = [_as_sliding(axis) for axis in cells]
        if any(windows):
            kernel, stride, padding = zip(*(w or (1, 1, 0) for w in windows), strict=True)
            x = nn.functional.max_pool2d(x, kernel, stride, padding)
        for dim, axis, window in zip((2, 3), cells, windows, strict=True):
            if window is None:
                parts = [x.narrow(dim, cell.start, len(cell)) for cell in axis]
                x = torch.cat([part.amax(dim, keepdim=True) for part in parts], dim)
        return x


class CellMaxPool(nn.Module):
    """The maximum over each cell along one axis. Fast when long rows follow that axis."""

    def __init__(self, cells: Sequence[range], dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.shape = (len(cells), max(map(len, cells)))
        # A short cell repeats its last position, which leaves its maximum as it is.
        positions = [cell[min(i, len(cell) - 1)] for cell in cells for i in range(self.shape[1])]
        self.consecutive = positions == list(range(len(positions)))
        self.positions = nn.Buffer(torch.tensor(positions), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """`[..., size, ...]` -> `[..., cells, ...]`."""
        if not (self.consecutive and x.shape[self.dim] == len(self.positions)):
            x = x.index_select(self.dim, self.positions)
        return torch.unflatten(x, self.dim, self.shape).amax(self.dim + 1)


def _as_sliding(cells: list[range]) -> tuple[int, int, int] | None:
    """The kernel, stride and padding of ordinary pooling with the same cells, if there is one."""
    size, kernel = cells[-1].stop, max(map(len, cells))
    for padding in range(kernel // 2 + 1):
        for stride in range(1, kernel + 1):
            if sliding_cells(size, kernel, stride, padding) == cells:
                return kernel, stride, padding
    return None
