"""Sequences of unequal length, stored end to end, and padded batches of them."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float32]

_Cell = TypeVar("_Cell", bound=np.generic)

_FEWEST_ROWS = 12  # below this, an LSTM loses more on narrow products than padding costs it
_SHORTEST_SHARE = 0.85


def lengths_of(items: Sequence[Sized]) -> Integers:
    return np.fromiter(map(len, items), np.int64, len(items))


def starts_of(lengths: Integers) -> Integers:
    return np.cumsum(lengths) - lengths


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Every position of each run, one run after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - starts_of(lengths), lengths)


@dataclass(frozen=True)
class Batch:
    """Some runs of a flat array.

    Attributes:
        rows: Which runs, `[B]`.
        mask: True where a cell of the padded `[B, T]` grid is real.
        positions: For each real cell, row by row, its place in the flat array.
    """

    rows: Integers
    lengths: Integers
    mask: NDArray[np.bool_]
    positions: Integers

    def gather(self, flat: NDArray[_Cell]) -> NDArray[_Cell]:
        return self.pad(flat[self.positions])

    def pad(self, cells: NDArray[_Cell]) -> NDArray[_Cell]:
        """One value or vector for each real cell -> the grid, padded with zeros."""
        grid = np.zeros(self.mask.shape + cells.shape[1:], cells.dtype)
        grid[self.mask] = cells
        return grid


def batches(lengths: Integers, cells: int, starts: Integers | None = None) -> Iterator[Batch]:
    """Group runs of like length, longest first, into grids of about `cells` cells at most."""
    starts = starts_of(lengths) if starts is None else starts
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = int(lengths[order[0]])
        rows = order[: max(1, cells // longest)]
        alike = int(np.count_nonzero(lengths[rows] >= _SHORTEST_SHARE * longest))
        rows = rows[: max(alike, _FEWEST_ROWS)]
        order = order[len(rows) :]
        mask = np.arange(longest) < lengths[rows, None]
        yield Batch(rows, lengths[rows], mask, ranges(starts[rows], lengths[rows]))


def groups(lengths: Sequence[int], size: int) -> Iterator[slice]:
    """Cut a list into slices whose lengths add up to `size` at most, or that hold one item."""
    start = total = 0
    for index, length in enumerate(lengths):
        if total + length > size and index > start:
            yield slice(start, index)
            start, total = index, 0
        total += length
    if start < len(lengths):
        yield slice(start, len(lengths))
