"""Choosing where to cut: from stretches of speech to clips within the limits on their length.

Positions and durations in this file are in samples.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speechzoo.workflows.split.options import SplitOptions

_GOOD_PAUSE_SECONDS = 0.3  # Longer ones mostly fall between phrases.
_DITHER_POWER = 32768.0**-2  # One step of 16 bits.


class Span(NamedTuple):
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Limits:
    shortest: int
    longest: int
    longest_pause: int
    padding: int
    good_pause: int

    @classmethod
    def of(cls, options: SplitOptions, sample_rate: int) -> Self:
        shortest = math.ceil(options.min_length * sample_rate)
        return cls(
            shortest=shortest,
            longest=max(shortest, math.floor(options.max_length * sample_rate)),
            longest_pause=round(options.max_pause * sample_rate),
            padding=round(options.padding * sample_rate),
            good_pause=round(_GOOD_PAUSE_SECONDS * sample_rate),
        )


@dataclass(frozen=True)
class Timeline:
    """What is known of a recording after listening to it once."""

    length: int
    speech: Sequence[Span]
    power: NDArray[np.float32]
    """The variance of each `frame` samples."""
    frame: int

    @property
    def has_sound(self) -> bool:
        return bool(np.any(self.power > _DITHER_POWER))


@dataclass(frozen=True)
class Cuts:
    clips: list[Span]
    speech_left_out: int
    """It was too short for a clip, and too far from other speech to join one."""
    inside_speech: frozenset[int]
    """Where it had to cut with no pause."""


def plan_clips(timeline: Timeline, limits: Limits) -> Cuts:
    """Keep as much speech as the limits allow and, that done, cut at the longest pauses."""
    speech = [part for span in timeline.speech for part in _divide(span, timeline, limits)]
    clips, kept = [], 0
    for first, last in _best_groups(speech, timeline.length, limits):
        clips.append(_padded(speech, first, last, timeline.length, limits))
        kept += sum(span.length for span in speech[first : last + 1])
    left_out = sum(span.length for span in speech) - kept
    inside = {span.start for span in speech} - {span.start for span in timeline.speech}
    return Cuts(clips, left_out, frozenset(inside))


def _divide(span: Span, timeline: Timeline, limits: Limits) -> Iterator[Span]:
    """Speech that has no pause within the longest clip is cut where it is quietest."""
    start = span.start
    while span.end - start > limits.longest:
        earliest = start + max(limits.shortest, limits.longest // 3)
        latest = start + limits.longest
        if span.end - limits.shortest >= earliest:  # Leave enough for another clip.
            latest = min(latest, span.end - limits.shortest)
        first_frame = math.ceil(earliest / timeline.frame)
        power = timeline.power[first_frame : latest // timeline.frame]
        cut = latest
        if len(power):
            cut = (first_frame + int(power.argmin())) * timeline.frame + timeline.frame // 2
        yield Span(start, cut)
        start = cut
    yield Span(start, span.end)


class _Cost(NamedTuple):
    """Compared in this order."""

    speech_left_out: int
    bad_cuts: float


def _best_groups(speech: Sequence[Span], length: int, limits: Limits) -> list[tuple[int, int]]:
    """The first and last stretch of each clip, by dynamic programming over where clips end."""
    costs = [_Cost(0, 0.0)]  # Of the best plan for the first 0, 1, 2, ... stretches.
    firsts: list[int | None] = []  # In that plan, where its last clip begins; None if left out.
    for last, span in enumerate(speech):
        best = _Cost(costs[last].speech_left_out + span.length, costs[last].bad_cuts)
        best_first = None
        for first in _possible_firsts(speech, last, limits):
            if _padded(speech, first, last, length, limits).length < limits.shortest:
                continue
            pauses = _pauses_around(speech, first, last)
            cuts = sum(limits.good_pause / (pause + limits.good_pause / 10) for pause in pauses)
            cost = _Cost(costs[first].speech_left_out, costs[first].bad_cuts + cuts)
            if cost < best:
                best, best_first = cost, first
        costs.append(best)
        firsts.append(best_first)

    groups, last = [], len(speech) - 1
    while last >= 0:
        chosen = firsts[last]
        if chosen is not None:
            groups.append((chosen, last))
        last = (last if chosen is None else chosen) - 1
    return groups[::-1]


def _possible_firsts(speech: Sequence[Span], last: int, limits: Limits) -> Iterator[int]:
    for first in range(last, -1, -1):
        if speech[last].end - speech[first].start > limits.longest:
            return
        yield first
        if first and speech[first].start - speech[first - 1].end > limits.longest_pause:
            return


def _pauses_around(speech: Sequence[Span], first: int, last: int) -> tuple[float, float]:
    """At either end of the recording there is nothing to cut, as if the pause had no end."""
    before = speech[first].start - speech[first - 1].end if first else math.inf
    after = speech[last + 1].start - speech[last].end if last + 1 < len(speech) else math.inf
    return before, after


def _padded(speech: Sequence[Span], first: int, last: int, length: int, limits: Limits) -> Span:
    """A clip takes at most half of a pause, so that no two overlap."""
    start, end = speech[first].start, speech[last].end
    pause_before, pause_after = _pauses_around(speech, first, last)
    most = min(limits.padding, (limits.longest - (end - start)) // 2)
    before = int(min(most, pause_before / 2, start))
    after = int(min(most, pause_after / 2, length - end))
    return Span(start - before, end + after)
