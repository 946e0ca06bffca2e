"""Holding a task's answers against expected ones, within stated tolerances."""

import difflib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle import PROBES
from speechzoo.errors import VerificationError, first_line
from speechzoo.probes import Case, Observation, load_cases
from speechzoo.tasks.base import Task

Tolerances = Mapping[str, Mapping[str, Any]]
"""By quantity: ``{"metric": "max_abs", "limit": 1e-4}``."""

EXACT_DB = 300.0  # stands for an infinite ratio, which JSON cannot hold
_Pairs = list[tuple[NDArray[np.float64], NDArray[np.float64]]]


class _IncomparableError(Exception):
    """The two values differ in a way that no number describes."""


def _pairs(actual: Any, expected: Any) -> _Pairs:
    """Arrays of equal shape. A list of arrays (a ragged batch) is compared item by item."""
    if isinstance(actual, list | tuple) and any(isinstance(a, np.ndarray) for a in actual):
        if len(actual) != len(expected):
            raise _IncomparableError(f"{len(actual)} items instead of {len(expected)}")
        return [pair for a, e in zip(actual, expected, strict=True) for pair in _pairs(a, e)]
    ours, theirs = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    if ours.shape != theirs.shape and (ours.size or theirs.size):
        raise _IncomparableError(f"shape {list(ours.shape)} instead of {list(theirs.shape)}")
    if not np.isfinite(ours).all():
        raise _IncomparableError("NaN or infinity in the result")
    if not np.isfinite(theirs).all():
        raise _IncomparableError("NaN or infinity in the expected result")
    return [(ours, theirs)] if ours.size else []


def _max_abs(actual: Any, expected: Any) -> float:
    return max((float(np.abs(a - e).max()) for a, e in _pairs(actual, expected)), default=0.0)


def _max_of_peak(actual: Any, expected: Any) -> float:
    pairs = _pairs(actual, expected)
    errors = (float(np.abs(a - e).max() / max(np.abs(e).max(), 1e-30)) for a, e in pairs)
    return max(errors, default=0.0)


def _snr_db(actual: Any, expected: Any) -> float:
    worst = EXACT_DB
    for ours, theirs in _pairs(actual, expected):
        if noise := float(np.square(ours - theirs).sum()):
            signal = max(float(np.square(theirs).sum()), 1e-30)
            worst = min(worst, 10 * math.log10(signal / noise))
    return worst


def _mismatch_rate(actual: Any, expected: Any) -> float:
    ours, theirs = _items(actual), _items(expected)
    if len(ours) == len(theirs):
        same = sum(a == e for a, e in zip(ours, theirs, strict=True))
    else:
        blocks = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        same = sum(block.size for block in blocks)
    total = max(len(ours), len(theirs))
    return (total - same) / total if total else 0.0


def _items(value: Any) -> list[str]:
    """A list's items, or a lone value, in a form in which tuples, lists and arrays agree."""
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return [json.dumps(item, default=lambda array: array.tolist()) for item in items]


METRICS: dict[str, Callable[[Any, Any], float]] = {
    "max_abs": _max_abs,
    "max_of_peak": _max_of_peak,
    "mismatch_rate": _mismatch_rate,
    "snr_db": _snr_db,  # the only one for which more is better
}


@dataclass(frozen=True)
class Deviation:
    """One quantity on one probe. Without a ``value``, ``fault`` says why there is none."""

    probe: str
    quantity: str
    metric: str
    limit: float
    value: float | None
    fault: str | None = None

    @property
    def excess(self) -> float:
        """How far the value lies on the wrong side of the limit."""
        if self.value is None:
            return math.inf
        return self.limit - self.value if self.metric == "snr_db" else self.value - self.limit

    @property
    def passed(self) -> bool:
        return self.excess <= 0

    def __str__(self) -> str:
        result = self.fault or f"{self.metric} {self.value:.3g} (limit {self.limit:g})"
        return f"{self.quantity} on {self.probe}: {result}"


def compare(task: Task, cases: Iterable[Case], tolerances: Tolerances) -> list[Deviation]:
    """Run every probe and measure every expected quantity. A crash counts as a deviation."""
    deviations = []
    for probe, expected in cases:
        actual: Observation = {}
        fault = "missing from the result"
        try:
            actual = task.observe(probe)
        except Exception as error:
            fault = first_line(error)
        if not expected:
            raise VerificationError(f"The probe {probe.name} has no expected result.")
        for quantity in expected:
            metric, limit = _tolerance(tolerances, quantity)
            try:
                if quantity not in actual:
                    raise _IncomparableError(fault)
                value = METRICS[metric](actual[quantity], expected[quantity])
                deviations.append(Deviation(probe.name, quantity, metric, limit, value))
            except (_IncomparableError, ValueError, TypeError) as error:
                deviations.append(Deviation(probe.name, quantity, metric, limit, None, str(error)))
    if not deviations:
        raise VerificationError("There are no probes, so nothing can be verified.")
    return deviations


def _tolerance(tolerances: Tolerances, quantity: str) -> tuple[str, float]:
    try:
        metric, limit = tolerances[quantity]["metric"], float(tolerances[quantity]["limit"])
    except (KeyError, TypeError, ValueError):
        metric, limit = None, math.nan
    if metric not in METRICS or not math.isfinite(limit):
        raise VerificationError(
            f"{quantity!r} has no valid tolerance. Give it a limit and one of these metrics in "
            f"the recipe: {', '.join(METRICS)}."
        )
    return metric, limit


def worst(deviations: Sequence[Deviation]) -> list[Deviation]:
    """The worst probe of each quantity."""
    quantities = dict.fromkeys(item.quantity for item in deviations)
    return [
        max((item for item in deviations if item.quantity == quantity), key=lambda d: d.excess)
        for quantity in quantities
    ]


def replay(task: Task) -> list[Deviation]:
    """Hold a task against the answers and tolerances stored in its own bundle."""
    task.bundle.check([PROBES])
    cases = load_cases(task.bundle.path(PROBES))
    return compare(task, cases, task.bundle.report().get("tolerances", {}))
