"""The polynomials of ITU-T P.1401 that map a model's scores to one listening test's ratings."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from speechzoo.workflows.statistics import Values

MAPPINGS = {  # Name: order, and the degrees of freedom that NISQA charges for it.
    "none": (0, 0),
    "first_order": (1, 1),
    "second_order": (2, 3),
    "third_order": (3, 4),
    "third_order_not_monotonic": (3, 4),
}


def group_means(values: Values, groups: NDArray[np.intp] | None) -> Values:
    """The mean of each group's values, or the values themselves if there are no groups."""
    if groups is None:
        return values
    means: Values = np.bincount(groups, values) / np.bincount(groups)
    return means


def fit(
    mapping: str, predicted: Values, rated: Values, groups: NDArray[np.intp] | None = None
) -> Values:
    """Coefficients, lowest order first. With `groups`, `rated` has one value for each group.

    As in NISQA, the plain polynomials are fitted to each group's mean prediction, and the monotonic
    one to each group's mean of mapped predictions.
    """
    order, _ = MAPPINGS[mapping]
    if order == 0:
        return np.array([0.0, 1.0])
    if mapping != "third_order":
        return _solve(np.vander(group_means(predicted, groups), order + 1, increasing=True), rated)
    design = np.stack([group_means(predicted**power, groups) for power in range(4)], axis=1)
    grid = np.arange(predicted.min() - 0.01, predicted.max() + 0.01, 0.1)
    slopes = np.stack([0 * grid, grid**0, 2 * grid, 3 * grid**2], axis=1)
    rising = (b for b in _candidates(design, rated, slopes) if (slopes @ b).min() >= -1e-9)
    return min(rising, key=lambda b: float(np.sum((design @ b - rated) ** 2)))


def _candidates(design: Values, rated: Values, slopes: Values) -> Iterator[Values]:
    """The best cubic for each set of grid points at which the optimum could be flat.

    A cubic's slope is a parabola. If it is nowhere negative on the grid, it is zero at no point, at
    one, at two neighbours, at both ends, or everywhere. So trying each gives the exact optimum, of
    which NISQA's general-purpose optimiser finds an approximation.
    """
    yield _solve(design, rated)
    yield np.array([rated.mean(), 0, 0, 0])
    last = len(slopes) - 1
    flat_sets = [[i] for i in range(last + 1)] + [[i, i + 1] for i in range(last)] + [[0, last]]
    for flat in flat_sets:
        free = np.linalg.svd(slopes[flat])[2][len(flat) :].T  # The cubics that are flat there.
        yield free @ _solve(design @ free, rated)


def _solve(design: Values, rated: Values) -> Values:
    return np.asarray(np.linalg.lstsq(design, rated, rcond=None)[0], dtype=np.float64)
