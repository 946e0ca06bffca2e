"""When each token is spoken, from the attention of the alignment heads, as the original has it."""

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Array
from speechzoo.tasks.whisper.decoding import Draft
from speechzoo.tasks.whisper.steps import softmax

_MEDIAN_WIDTH = 7
_RIGHT, _DOWN, _BOTH = range(3)
_TINY = 1e-30  # in place of a zero that would be divided by


def token_starts(draft: Draft, frames: NDArray[np.intp]) -> NDArray[np.intp]:
    """Among these frames, the one at which each token starts, and that at which the last ends."""
    scores = np.stack(draft.alignment, axis=1)  # [heads, tokens, frames]
    affinity = np.mean([_sharpened(softmax(head[:, frames])) for head in scores], axis=0)
    # The decoder looks at a token's audio while it reads the token before.
    starts: NDArray[np.intp] = frames[warp(-affinity[len(draft.prompt) - 1 : -1])]
    return starts


def _sharpened(attention: Array) -> Array:
    """`[tokens, frames]`: how far each token stands out in each frame, smoothed over time."""
    spread = np.maximum(attention.std(axis=0), _TINY)
    return median_filter((attention - attention.mean(axis=0)) / spread)


def median_filter(rows: Array) -> Array:
    """Along each row, reflected at its ends. Sorting whole arrays is far faster than `median`."""
    reach, count = _MEDIAN_WIDTH // 2, rows.shape[1]
    if count <= reach:
        return rows
    padded = np.pad(rows, ((0, 0), (reach, reach)), "reflect")
    shifts = [padded[:, shift : shift + count] for shift in range(_MEDIAN_WIDTH)]
    for unsorted in range(_MEDIAN_WIDTH, reach, -1):  # Each pass carries a maximum to the end.
        for index in range(unsorted - 1):
            pair = shifts[index : index + 2]
            shifts[index : index + 2] = np.minimum(*pair), np.maximum(*pair)
    return shifts[reach]


def warp(costs: Array) -> NDArray[np.intp]:
    """Dynamic time warping: the column at which the cheapest path enters each row.

    The path runs from the first cell to the last, by steps to the right, down, or both. The
    median filter makes ties common, and as in the original, any tie means a step to the right.
    """
    rows, columns = costs.shape
    # Skewed, so that each line holds the cells whose row and column have the same sum. They
    # depend only on the two lines before, and so can be computed together.
    skewed = np.full((rows + columns + 1, rows + 1), np.inf, np.float32)
    for row, cells in enumerate(costs, 1):
        skewed[row + 1 : row + 1 + columns, row] = cells
    skewed[0, 0] = 0
    steps = np.empty(skewed.shape, np.int8)
    for line in range(2, len(skewed)):
        diagonal, above, left = skewed[line - 2, :-1], skewed[line - 1, :-1], skewed[line - 1, 1:]
        is_diagonal = diagonal < np.minimum(above, left)
        is_down = above < np.minimum(diagonal, left)
        steps[line, 1:] = _BOTH * is_diagonal + _DOWN * is_down
        skewed[line, 1:] += np.where(is_diagonal, diagonal, np.where(is_down, above, left))

    starts = np.zeros(rows, np.intp)
    row, column = rows, columns
    while row and column:
        starts[row - 1] = column - 1
        step = int(steps[row + column, row])
        row, column = row - (step != _RIGHT), column - (step != _DOWN)
    return starts
