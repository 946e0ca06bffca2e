"""Where a piece starts and ends, given each frame's level and its probability of speech.

A *phrase* is speech with no pause in it. A piece is a run of phrases that are close in time and in
level, with a margin at each side. A clean clip is thus one piece, from end to end.
"""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.tasks.silero_vad.scoring import Floats

Flags = NDArray[np.bool_]

FRAME_SECONDS = 0.032  # Silero VAD's


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


# The VAD's own thresholds, for the start and the end of speech.
_SURE = 0.5
_DOUBTFUL = 0.35

_SHORTEST_PHRASE = _frames(0.2)  # of sure frames. A click or the start of a note gives fewer
_SHORTEST_PAUSE = _frames(0.15)  # longer than the closure of a "p" or a "t"
_CLEAR_PAUSE = _frames(0.5)  # most often the end of a sentence
_LONG_PAUSE = _frames(2)  # which ends a piece, and is left out but for the margins
_MARGIN = _frames(1)
_ONSET = _frames(0.25)  # how far a word may reach beyond the frames in which the VAD hears it
_SHORTEST_PIECE = _frames(4)  # to aim for, as context for the model
_SOFT_TURN = _frames(1)  # longer than any pause that the VAD takes for speech

# Differences of level, in decibels.
_OTHER_LEVEL = 15  # between phrases that must not share a piece
_SOFT = 22  # under the rest of a phrase, for a turn that follows with no pause
_SYLLABLES = 4  # between the louder and the softer frames of any talker. Steady noise has less
_QUIET = 10  # under the speech, for what a margin may hold
_DROWNING = 6  # over the speech, for what a margin never holds


def next_cut(probabilities: Floats, levels: Floats, *, is_last: bool) -> range:
    """The frames of the first piece. If that is empty, it lies where the search should go on.

    Args:
        is_last: Whether the sound ends with these frames.
    """
    decibels = 20 * np.log10(np.maximum(levels, 1e-7))
    count = len(decibels)
    phrases = _phrases(probabilities, decibels, is_last)
    if not phrases:
        skipped = count if is_last else count - _MARGIN - _SHORTEST_PHRASE
        return range(skipped, skipped)
    if phrases[0].start > _LONG_PAUSE + 1:  # Move up to it, to see as much of it as possible.
        skipped = phrases[0].start - _LONG_PAUSE - 1
        return range(skipped, skipped)

    near_speech = _near_speech(probabilities)
    group = _first_group(phrases, near_speech, decibels)
    if following := phrases[len(group) :]:
        limit = _quietest(decibels, range(group[-1].stop, following[0].start))
    elif is_last or count - group[-1].stop > _LONG_PAUSE:
        limit = count
    else:
        limit = _best_pause(group, decibels)
        group = [range(each.start, min(each.stop, limit)) for each in group if each.start < limit]

    first, last = group[0].start, group[-1].stop
    harmless = _harmless(near_speech, decibels, _level(decibels, group))
    return range(first - _margin(harmless[:first][::-1]), last + _margin(harmless[last:limit]))


def runs(flags: Flags, least: int = 1) -> list[range]:
    """Each run of `least` or more true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [range(*run) for run in edges[edges[:, 1] - edges[:, 0] >= least].tolist()]


def _phrases(probabilities: Floats, decibels: Floats, is_last: bool) -> list[range]:
    is_speech = probabilities >= _DOUBTFUL
    for before, after in itertools.pairwise(runs(is_speech)):
        if after.start - before.stop < _SHORTEST_PAUSE:
            is_speech[before.stop : after.start] = True
    least = min(_SHORTEST_PHRASE, len(decibels) // 2 + 1) if is_last else _SHORTEST_PHRASE
    turns = (turn for run in runs(is_speech) for turn in _turns(run, decibels))
    return [turn for turn in turns if np.count_nonzero(probabilities[turn] >= _SURE) >= least]


def _turns(speech: range, decibels: Floats) -> list[range]:
    """Divide unbroken speech where a much softer talker takes over.

    The VAD may also run on into the noise after speech. Alone, that would be given a word.
    """
    is_soft = decibels[speech] < _level(decibels, [speech]) - _SOFT
    turns = [turn for turn in runs(is_soft, _SOFT_TURN) if _has_syllables(decibels[speech][turn])]
    steps = {edge for turn in turns for edge in (turn.start, turn.stop)}
    edges = sorted({0, *steps, len(speech)})
    return [speech[start:stop] for start, stop in itertools.pairwise(edges)]


def _has_syllables(decibels: Floats) -> bool:
    return bool(np.ptp(np.quantile(decibels, [0.2, 0.8])) >= _SYLLABLES)


def _level(decibels: Floats, phrases: list[range]) -> float:
    """That of the loud frames, but not of a single click."""
    return float(np.quantile(np.concatenate([decibels[phrase] for phrase in phrases]), 0.95))


def _first_group(phrases: list[range], near_speech: Flags, decibels: Floats) -> list[range]:
    """The phrases before the first long pause, change of level, or other sound, as of music."""
    group = phrases[:1]
    for phrase in phrases[1:]:
        pause, level = range(group[-1].stop, phrase.start), _level(decibels, group)
        intruding = ~_harmless(near_speech[pause], decibels[pause], level)
        if (
            len(pause) > _LONG_PAUSE
            or abs(_level(decibels, [phrase]) - level) > _OTHER_LEVEL
            or (decibels[pause] > level + _OTHER_LEVEL).any()
            or np.count_nonzero(intruding) > _SHORTEST_PAUSE
        ):
            break
        group.append(phrase)
    return group


def _best_pause(group: list[range], decibels: Floats) -> int:
    """Where to cut speech that goes on: at the first clear pause, or the longest, or any dip."""
    count = len(decibels)
    earliest = group[0].start + min(_SHORTEST_PIECE, count // 3)
    starts = [phrase.start for phrase in group[1:]] + [count]
    pauses = [range(phrase.stop, start) for phrase, start in zip(group, starts, strict=True)]
    pauses = [pause for pause in pauses if len(pause) >= _SHORTEST_PAUSE]
    pauses = [pause for pause in pauses if pause.start >= earliest] or pauses
    best = max(pauses, key=lambda pause: min(len(pause), _CLEAR_PAUSE), default=None)
    return _quietest(decibels, best or range(earliest, count - _MARGIN))  # Enough must remain.


def _quietest(decibels: Floats, frames: range) -> int:
    """The middle of the quietest moment."""
    width = min(_SHORTEST_PAUSE, len(frames))
    sums = sliding_window_view(decibels[frames], width).sum(axis=1)
    return frames.start + int(np.argmin(sums)) + width // 2


def _near_speech(probabilities: Floats) -> Flags:
    """The frames that a word may reach. One doubtful frame alone is no word."""
    near_speech = np.zeros(len(probabilities), bool)
    for run in runs(probabilities >= _DOUBTFUL, least=2):
        near_speech[max(run.start - _ONSET, 0) : run.stop + _ONSET] = True
    return near_speech


def _harmless(near_speech: Flags, decibels: Floats, level: float) -> Flags:
    """The frames that may go with speech of this level: quiet ones, and those that may be words."""
    harmless: Flags = decibels < level + np.where(near_speech, _DROWNING, -_QUIET)
    return harmless


def _margin(harmless: Flags) -> int:
    """How many frames to keep of a pause, counted from the speech. A short one is kept whole."""
    if harmless.all() and len(harmless) <= _LONG_PAUSE:
        return len(harmless)
    if harmless[:_MARGIN].all():
        return _MARGIN
    return min(int(np.argmin(harmless)), _ONSET)  # Stay well clear of the other sound.
