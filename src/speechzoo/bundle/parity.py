"""Comparing a task's answers with expected ones, within stated tolerances."""

import difflib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import PROBES
from speechzoo.bundle.recipe import Precision, Recipe
from speechzoo.bundle.report import Deviation, Metric, Tolerance
from speechzoo.errors import VerificationError, first_line
from speechzoo.probes import Case, Observation, Probe, load_cases

Tolerances = Mapping[str, Tolerance]
"""By quantity."""

EXACT_DB = 300.0  # stands for an infinite ratio, which JSON cannot hold
Result = Any
"""One quantity, as a task or an original gives it: an array, a JSON value, or a list."""
_Pairs = list[tuple[NDArray[np.float64], NDArray[np.float64]]]


class _IncomparableError(Exception):
    """The two values differ in a way that no number describes."""


def _pairs(actual: Result, expected: Result) -> _Pairs:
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


def _max_abs(actual: Result, expected: Result) -> float:
    return max((float(np.abs(a - e).max()) for a, e in _pairs(actual, expected)), default=0.0)


def _max_of_peak(actual: Result, expected: Result) -> float:
    pairs = _pairs(actual, expected)
    errors = (float(np.abs(a - e).max() / max(np.abs(e).max(), 1e-30)) for a, e in pairs)
    return max(errors, default=0.0)


def _snr_db(actual: Result, expected: Result) -> float:
    worst = EXACT_DB
    for ours, theirs in _pairs(actual, expected):
        if noise := float(np.square(ours - theirs).sum()):
            signal = max(float(np.square(theirs).sum()), 1e-30)
            worst = min(worst, 10 * math.log10(signal / noise))
    return worst


def _mismatch_rate(actual: Result, expected: Result) -> float:
    ours, theirs = _items(actual), _items(expected)
    if len(ours) == len(theirs):
        same = sum(a == e for a, e in zip(ours, theirs, strict=True))
    else:
        blocks = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        same = sum(block.size for block in blocks)
    total = max(len(ours), len(theirs))
    return (total - same) / total if total else 0.0


def _edit_rate(actual: Result, expected: Result) -> float:
    """For lists of words, the word error rate against the expected ones."""
    from rapidfuzz.distance import Levenshtein

    theirs = _items(expected)
    return Levenshtein.distance(_items(actual), theirs) / max(len(theirs), 1)


def _max_drop(actual: Result, expected: Result) -> float:
    """For scores such as accuracy, where only a fall counts."""
    return max((float((e - a).max(initial=0)) for a, e in _pairs(actual, expected)), default=0.0)


def _items(value: Result) -> list[str]:
    """A list's items, or a lone value, in a form in which tuples, lists and arrays agree."""
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return [json.dumps(item, default=lambda array: array.tolist()) for item in items]


METRICS: dict[Metric, Callable[[Result, Result], float]] = {
    "edit_rate": _edit_rate,
    "max_abs": _max_abs,
    "max_drop": _max_drop,
    "max_of_peak": _max_of_peak,
    "mismatch_rate": _mismatch_rate,
    "snr_db": _snr_db,  # the only one for which more is better
}


class Observable(Protocol):
    """A task, as far as a comparison needs it."""

    bundle: Bundle

    def observe(self, probe: Probe) -> Observation: ...


def compare(task: Observable, cases: Iterable[Case], tolerances: Tolerances) -> list[Deviation]:
    """Run every probe and measure every expected quantity. A crash counts as a deviation."""
    deviations = []
    for probe, expected in cases:
        if not expected:
            raise VerificationError(f"The probe {probe.name} has no expected result.")
        actual: Observation = {}
        absence = "missing from the result"
        try:
            actual = task.observe(probe)
        except Exception as error:
            absence = first_line(error)
        for quantity in expected:
            tolerance = _tolerance(tolerances, quantity)
            value, fault = None, None
            try:
                if quantity not in actual:
                    raise _IncomparableError(absence)
                value = METRICS[tolerance.metric](actual[quantity], expected[quantity])
            except (_IncomparableError, ValueError, TypeError) as error:
                fault = str(error)
            deviations.append(
                Deviation(
                    probe=probe.name,
                    quantity=quantity,
                    metric=tolerance.metric,
                    limit=tolerance.limit,
                    value=value,
                    fault=fault,
                    passed=tolerance.excess(value) <= 0,
                )
            )
    if not deviations:
        raise VerificationError("There are no probes, so nothing can be verified.")
    return deviations


def judged_cases(cases: Sequence[Case], recipe: Recipe, precision: Precision) -> list[Case]:
    """The cases that a bundle of this precision must pass.

    An int8 bundle is approximate, and is judged on what users see: the quantities that its
    tolerances name. In any other, a quantity without a tolerance is a mistake in the recipe.
    """
    if precision != "int8":
        return list(cases)
    named = recipe.tolerances_at(precision) or {}
    judged = []
    for probe, expected in cases:
        kept = {quantity: value for quantity, value in expected.items() if quantity in named}
        if kept or not expected:
            judged.append((probe, kept))
    return judged


def _tolerance(tolerances: Tolerances, quantity: str) -> Tolerance:
    if quantity not in tolerances:
        raise VerificationError(
            f"{quantity!r} has no tolerance. Give it a limit and one of these metrics in "
            f"the recipe: {', '.join(METRICS)}."
        )
    return tolerances[quantity]


def worst(deviations: Sequence[Deviation]) -> list[Deviation]:
    """The worst probe of each quantity."""
    quantities = dict.fromkeys(item.quantity for item in deviations)
    return [
        max((item for item in deviations if item.quantity == quantity), key=lambda d: d.excess)
        for quantity in quantities
    ]


def replay(task: Observable) -> list[Deviation]:
    """Compare a task with the answers and tolerances stored in its own bundle."""
    task.bundle.check([PROBES])
    cases = load_cases(task.bundle.path(PROBES))
    return compare(task, cases, task.bundle.report().tolerances)
