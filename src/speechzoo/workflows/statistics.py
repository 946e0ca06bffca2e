"""Student's t and correlations, without SciPy, which would double the size of the install."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference, its 95 % interval, and the two-sided p value of its being zero.

    What too few values leave undefined is None.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def estimate_mean(values: Values) -> Estimate:
    """Of paired differences, this is the paired t-test."""
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else None)
    return _estimate(float(values.mean()), _variance_of_mean(values), len(values) - 1)


def estimate_difference(values: Values, baseline: Values) -> Estimate:
    """Welch's t-test, for independent samples whose variances may differ."""
    if not len(values) or not len(baseline):
        return Estimate()
    difference = float(values.mean() - baseline.mean())
    if len(values) < 2 or len(baseline) < 2:
        return Estimate(difference)
    ours, theirs = _variance_of_mean(values), _variance_of_mean(baseline)
    if ours + theirs == 0:
        return _estimate(difference, 0.0, 1)
    share = ours / (ours + theirs)
    freedom = 1 / (share**2 / (len(values) - 1) + (1 - share) ** 2 / (len(baseline) - 1))
    return _estimate(difference, ours + theirs, freedom)


def pearson(a: Values, b: Values) -> float:
    """NaN if either side is constant, as are the other two coefficients."""
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return math.nan
    return float(np.corrcoef(a, b)[0, 1])


def spearman(a: Values, b: Values) -> float:
    return pearson(_ranks(a), _ranks(b))


def kendall(a: Values, b: Values) -> float:
    """Tau-b, which allows for ties."""
    discordant = 0
    earlier: list[float] = []
    for value in b[np.lexsort((b, a))].tolist():
        discordant += len(earlier) - bisect.bisect_right(earlier, value)
        bisect.insort(earlier, value)
    pairs = math.comb(len(a), 2)
    tied_a, tied_b, tied_both = map(_tied_pairs, (a, b, np.stack([a, b], axis=1)))
    concordant = pairs - tied_a - tied_b + tied_both - discordant
    untied = math.sqrt((pairs - tied_a) * (pairs - tied_b))
    return (concordant - discordant) / untied if untied else math.nan


def _ranks(values: Values) -> Values:
    """Equal values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2)[places]


def _tied_pairs(values: Values) -> int:
    _, counts = np.unique(values, axis=0, return_counts=True)
    return int(np.sum(counts * (counts - 1) // 2))


def _variance_of_mean(values: Values) -> float:
    return float(values.var(ddof=1)) / len(values)


def _estimate(value: float, variance: float, freedom: float) -> Estimate:
    if variance == 0:
        return Estimate(value, value, value, p=1.0 if value == 0 else 0.0)
    error = math.sqrt(variance)
    margin = error * critical_t(1 - CONFIDENCE, freedom)
    return Estimate(value, value - margin, value + margin, two_sided_p(value / error, freedom))


def two_sided_p(t: float, freedom: float) -> float:
    """The chance that Student's t lies further from zero than `t`."""
    a, b = freedom / 2, 0.5
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    if x == 0 or rest == 0:
        return x
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    scale = math.exp(a * math.log(x) + b * math.log(rest) - log_beta)
    if x < (a + 1) / (a + b + 2):  # The side on which the fraction converges quickly.
        return scale / (a * _beta_fraction(a, b, x))
    return 1 - scale / (b * _beta_fraction(b, a, rest))


def critical_t(p: float, freedom: float) -> float:
    """The t whose two-sided p value is `p`, by bisection."""
    low, high = 0.0, 1.0
    while two_sided_p(high, freedom) > p:
        low, high = high, 2 * high
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, freedom) > p else (low, middle)
    return high


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), from its far end."""
    fraction = 1.0
    for m in range(200, -1, -1):
        odd_term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd_term / fraction
        if m > 0:
            even_term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
            fraction = 1 + even_term / fraction
    return fraction
