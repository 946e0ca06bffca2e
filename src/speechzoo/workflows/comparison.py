"""Whether one system is better than another: means, and differences from a baseline."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speechzoo.errors import InputError
from speechzoo.tables.formats import escape_controls
from speechzoo.tables.items import Row
from speechzoo.workflows.pairing import Pairing, pair
from speechzoo.workflows.statistics import Estimate, Values, estimate_difference, estimate_mean
from speechzoo.workflows.systems import CompareOptions, System
from speechzoo.workflows.utterances import Utterance, is_prediction

logger = logging.getLogger(__name__)

COLUMNS = (
    *("system", "score", "n", "mean", "ci_low", "ci_high"),
    *("difference", "difference_low", "difference_high", "p"),
    *("test", "pairs", "unmatched", "failed", "lufs"),
)
PRINTED_COLUMNS = ("system", "score", "n", "mean", "difference", "p", "test", "failed", "LUFS")

_WORST_SCORE = 1.0
_Score = Callable[[Utterance], float | None]


@dataclass(frozen=True)
class Result:
    """One score of one system. The baseline has no `difference`."""

    system: str
    score: str
    values: Values
    mean: Estimate
    failed: int
    loudness: float | None
    is_quality: bool
    """Whether it is a model's prediction, of which more is better."""
    difference: Estimate | None = None
    pairs: int | None = None
    """How many the difference rests on. None for Welch's test, which takes all values."""
    unmatched: int | None = None
    leads_by_failing: bool = False
    """Whether the difference is withheld, as failures that are left out decide its sign."""

    def row(self) -> Row:
        difference = self.difference or Estimate()
        test = "Welch" if self.pairs is None else "paired"
        cells = (
            *(self.system, self.score, len(self.values)),
            *(self.mean.value, self.mean.low, self.mean.high),
            *(difference.value, difference.low, difference.high, difference.p),
            *(None if difference.p is None else test, self.pairs, self.unmatched, self.failed),
            self.loudness,
        )
        return dict(zip(COLUMNS, cells, strict=True))

    def printed_row(self) -> Row:
        """For a paper: each figure rounded, with its interval in the same cell."""
        row, difference = self.row(), self.difference or Estimate()
        p = difference.p
        return row | {
            "mean": _with_interval(self.mean, ".2f"),
            "difference": _with_interval(difference, "+.2f"),
            "p": None if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}",
            "LUFS": None if self.loudness is None else f"{self.loudness:.1f}",
        }


def compare(systems: list[System], options: CompareOptions) -> list[Result]:
    """Each score that all systems have, with every system against the first."""
    scores = _shared_scores(systems)
    baseline, *others = systems
    contests = [_Contest.of(system, baseline, options) for system in others]
    results = []
    for column, score in scores.items():
        results.append(_alone(baseline, column, score))
        results += [contest.result(column, score) for contest in contests]
    return results


@dataclass(frozen=True)
class _Contest:
    """A system against the baseline."""

    system: System
    baseline: System
    pairing: Pairing
    is_paired: bool

    @classmethod
    def of(cls, system: System, baseline: System, options: CompareOptions) -> Self:
        """Choose the test, and say which it is."""
        pairing = pair(system, baseline, options.pair_by)
        usable = sum(bool(ours.scores and theirs.scores) for ours, theirs in pairing.pairs)
        is_paired = not options.unpaired and usable >= 2 and pairing.covers_half
        if is_paired:
            test = f"paired t-test on {usable:,} utterances, matched by {pairing.basis}"
        elif options.unpaired or pairing.covers_half:
            test = "Welch's t-test, unpaired"
        else:
            matches = f"{len(pairing.pairs):,} of {pairing.possible:,} names match"
            test = f"Welch's t-test, unpaired, as {matches}"
        counts = f"{pairing.unmatched:,} unmatched, {system.failed + baseline.failed:,} failed"
        logger.info(escape_controls(f"{system.name} against {baseline.name}: {test}; {counts}."))
        return cls(system, baseline, pairing, is_paired)

    def result(self, column: str, score: str) -> Result:
        difference, pairs = self._difference(lambda each: each.scores.get(column))
        alone = _alone(self.system, column, score)
        result = replace(
            alone, difference=difference, pairs=pairs, unmatched=self.pairing.unmatched
        )
        if result.is_quality and self._rests_on_failures(column, difference):
            return replace(result, difference=Estimate(), leads_by_failing=True)
        return result

    def _rests_on_failures(self, column: str, difference: Estimate) -> bool:
        """Whether the lead is lost once failed files and silent windows get the worst score."""
        known = [*_values(self.system, column), *_values(self.baseline, column)]
        worst = min([_WORST_SCORE, *known])

        def at_worst(utterance: Utterance) -> float:
            return worst + utterance.scored * (utterance.scores.get(column, worst) - worst)

        with_failures, _ = self._difference(at_worst)
        return (difference.value or 0) * (with_failures.value or 0) < 0

    def _difference(self, score: _Score) -> tuple[Estimate, int | None]:
        """With the number of pairs that it rests on."""
        if not self.is_paired:
            ours, theirs = (_scores(each, score) for each in (self.system, self.baseline))
            return estimate_difference(ours, theirs), None
        pairs = [(score(one), score(other)) for one, other in self.pairing.pairs]
        differences = [one - other for one, other in pairs if one is not None and other is not None]
        return estimate_mean(np.array(differences)), len(differences)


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


def _alone(system: System, column: str, score: str) -> Result:
    values = _values(system, column)
    mean, is_quality = estimate_mean(values), is_prediction(column)
    return Result(system.name, score, values, mean, system.failed, system.loudness, is_quality)


def _with_interval(estimate: Estimate, digits: str) -> str | None:
    if estimate.value is None:
        return None
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:{digits}}"
    return f"{estimate.value:{digits}} ({estimate.low:{digits}}, {estimate.high:{digits}})"


def _values(system: System, column: str) -> Values:
    return _scores(system, lambda each: each.scores.get(column))


def _scores(system: System, score: _Score) -> Values:
    return np.array([value for value in map(score, system.utterances) if value is not None])
