"""Whether one system is better than another: means, and differences from a baseline."""

import logging
from dataclasses import dataclass

import numpy as np

from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.formats import escape_controls
from speechzoo.tables.items import Row
from speechzoo.workflows.pairing import Pairing, merge_repeats, pair
from speechzoo.workflows.statistics import Estimate, Values, estimate_difference, estimate_mean
from speechzoo.workflows.systems import CompareOptions, System

logger = logging.getLogger(__name__)

COLUMNS = (
    *("system", "score", "n", "mean", "ci_low", "ci_high"),
    *("difference", "difference_low", "difference_high", "p"),
    *("test", "pairs", "unmatched", "failed"),
)


@dataclass(frozen=True)
class Result:
    """One score of one system. The baseline has no `difference`."""

    system: str
    score: str
    values: Values
    mean: Estimate
    failed: int
    difference: Estimate | None = None
    pairs: int | None = None
    """How many the difference rests on. None for Welch's test, which takes all values."""
    unmatched: int | None = None

    def row(self) -> Row:
        difference = self.difference or Estimate()
        test = "Welch" if self.pairs is None else "paired"
        cells = (
            *(self.system, self.score, len(self.values)),
            *(self.mean.value, self.mean.low, self.mean.high),
            *(difference.value, difference.low, difference.high, difference.p),
            *(None if difference.p is None else test, self.pairs, self.unmatched, self.failed),
        )
        return dict(zip(COLUMNS, cells, strict=True))


def compare(systems: list[System], options: CompareOptions) -> list[Result]:
    """Each score that all systems have, with every system against the first."""
    scores = _shared_scores(systems)
    baseline, *others = (_independent(system, options) for system in systems)
    pairings = [pair(system, baseline, options.pair_by) for system in others]
    are_paired = [
        _choose_test(system, baseline, pairing, options)
        for system, pairing in zip(others, pairings, strict=True)
    ]
    results = []
    for column, score in scores.items():
        base = _values(baseline, column)
        results.append(Result(baseline.name, score, base, estimate_mean(base), systems[0].failed))
        for system, whole, pairing, is_paired in zip(
            others, systems[1:], pairings, are_paired, strict=True
        ):
            values, count = _values(system, column), None
            if is_paired:
                differences = _differences(pairing, column)
                difference, count = estimate_mean(differences), len(differences)
            else:
                difference = estimate_difference(values, base)
            own = (system.name, score, values, estimate_mean(values), whole.failed)
            results.append(Result(*own, difference, count, pairing.unmatched))
    return results


def _shared_scores(systems: list[System]) -> dict[str, str]:
    """The columns, each with its name in the results: `mos` for `mos_pred`."""
    each = [dict.fromkeys(n for u in system.utterances for n in u.scores) for system in systems]
    each = [names for names in each if names]
    if not each:
        raise InputError("No file has a score, so there is nothing to compare.")
    shared = [name for name in each[0] if all(name in names for names in each)]
    if not shared:
        raise InputError("The systems have no score in common. Score them with the same model.")
    short = {name: name.removesuffix("_pred") for name in shared}
    return {name: name if short[name] in shared else short[name] for name in shared}


def _independent(system: System, options: CompareOptions) -> System:
    """The tests count each value as independent, which repeats and windows are not."""
    merged = merge_repeats(system, by_label=options.pair_by is not None)
    name, count = escape_controls(system.name), len(merged.utterances)
    if count < len(system.utterances):
        logger.info(
            f"{name}: {len(system.utterances):,} rows are averaged to {count:,} utterances."
        )
    recordings = [(each.path, each.label) for each in merged.utterances if each.path]
    if len(set(recordings)) < len(recordings):  # Segments with ids of their own are utterances.
        warn(
            f"{name} has several rows for one recording, and each counts as an utterance. If they "
            "are windows, name the column of paths in `pair_by` to average them."
        )
    return merged


def _choose_test(
    system: System, baseline: System, pairing: Pairing, options: CompareOptions
) -> bool:
    """Whether to pair, and say so."""
    usable = sum(bool(ours.scores and theirs.scores) for ours, theirs in pairing.pairs)
    is_paired = not options.unpaired and usable >= 2 and pairing.covers_half
    if is_paired:
        test = f"paired t-test on {usable:,} utterances, matched by {pairing.basis}"
    elif options.unpaired:
        test = "Welch's t-test, unpaired"
    else:
        matches = f"{len(pairing.pairs):,} of {pairing.possible:,} names match"
        test = f"Welch's t-test, unpaired, as {matches}"
    counts = f"{pairing.unmatched:,} unmatched, {system.failed + baseline.failed:,} failed"
    logger.info(escape_controls(f"{system.name} against {baseline.name}: {test}; {counts}."))
    return is_paired


def _values(system: System, column: str) -> Values:
    return np.array([each.scores[column] for each in system.utterances if column in each.scores])


def _differences(pairing: Pairing, column: str) -> Values:
    return np.array(
        [
            ours.scores[column] - theirs.scores[column]
            for ours, theirs in pairing.pairs
            if column in ours.scores and column in theirs.scores
        ]
    )
