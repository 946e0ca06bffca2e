"""What a comparison comes to, in words."""

from collections.abc import Iterator

from speechzoo.messages import Message
from speechzoo.tables.formats import escape_controls
from speechzoo.workflows.comparison import Result
from speechzoo.workflows.systems import CompareOptions

_AUDIBLE_DECIBELS = 1.0
_ROUNDS_TO_ZERO = 0.005  # Rounding errors alone can give an interval that excludes 0.


def verdict(results: list[Result], options: CompareOptions) -> Iterator[str]:
    """For each system: how it stands against the baseline, and what may have swayed that."""
    baselines = {result.score: result for result in results if result.difference is None}
    overall = [score for score in baselines if score == "mos" or score.endswith("_mos")]
    scores = baselines if options.score or not overall else overall
    contested = [each for each in results if each.difference is not None and each.score in scores]
    for system in dict.fromkeys(result.system for result in contested):
        own = [result for result in contested if result.system == system]
        yield from (escape_controls(_finding(each, baselines[each.score])) for each in own)
        if not options.match_level:
            yield from _level(own[0], baselines[own[0].score])


def _finding(result: Result, baseline: Result) -> str:
    ours, theirs, difference = result.system, baseline.system, result.difference
    failures = [f"{each.failed:,} of {each.system}" for each in (result, baseline) if each.failed]
    left_out = f" Files that failed are left out: {' and '.join(failures)}." if failures else ""
    none = f"No verdict on {ours} against {theirs} in {result.score}"
    if result.leads_by_failing:
        return f"{none}: one leads only if its failures and silences are left out.{left_out}"
    if difference is None or difference.low is None or difference.high is None:
        return f"{none}: too few files have a score.{left_out}"
    if result.is_quality and max(-difference.low, difference.high) < _ROUNDS_TO_ZERO:
        level = f"{ours} is level with {theirs} in {result.score}"
        return f"{level}, to within {_ROUNDS_TO_ZERO}.{left_out}"
    figures = (
        f"{difference.value:+.2f} (95 % interval {difference.low:+.2f} to {difference.high:+.2f})"
    )
    if difference.low <= 0 <= difference.high:
        return (
            f"{ours} cannot be told from {theirs} in {result.score} on these files: "
            f"{figures}.{left_out}"
        )
    higher, lower = ("better", "worse") if result.is_quality else ("higher", "lower")
    standing = higher if difference.low > 0 else lower
    return f"{ours} is {standing} than {theirs} in {result.score}: {figures}.{left_out}"


def _level(result: Result, baseline: Result) -> Iterator[str]:
    if result.loudness is None or baseline.loudness is None or not result.is_quality:
        return
    if abs(gain := result.loudness - baseline.loudness) >= _AUDIBLE_DECIBELS:
        yield Message(
            "{ours} is {gain:.1f} dB {way} than {theirs}, and level alone moves the scores. "
            "`match_level` takes that out.",
            ours=escape_controls(result.system),
            theirs=escape_controls(baseline.system),
            gain=abs(gain),
            way="louder" if gain > 0 else "softer",
            option="match_level",
        )
