"""A transcript as SubRip (SRT) or WebVTT subtitles."""

import html
import itertools
import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from speechzoo.tasks.transcription.transcript import Transcript, Word, text_of_turn

__all__ = ["to_srt", "to_vtt"]

# The usual limits of broadcast subtitles. Times are in milliseconds.
_LINE_CHARACTERS = 42
_CUE_LINES = 2
_SHORTEST_CUE = 1000
_LONGEST_CUE = 7000
_PAUSE = 700


class _Cue(NamedTuple):
    start: int
    end: int
    text: str


def to_srt(transcript: Transcript) -> str:
    """The text of an `.srt` file; empty if there are no words."""
    return "".join(
        f"{number}\n{_span(cue, ',')}\n{cue.text}\n\n"
        for number, cue in enumerate(_cues(transcript), 1)
    )


def to_vtt(transcript: Transcript) -> str:
    """The text of a `.vtt` file."""
    return "WEBVTT\n\n" + "".join(
        f"{_span(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in _cues(transcript)
    )


def _cues(transcript: Transcript) -> list[_Cue]:
    """In order of time. Each holds one talker's words, and only different talkers' overlap."""
    talkers = defaultdict(list)
    for word in transcript.words:
        talkers[word.channel].append(word)
    cues: list[_Cue] = []
    for words in talkers.values():
        cues += _lengthened([_cue(group) for group in _groups(words)])
    return sorted(cues, key=lambda cue: cue.start)


def _groups(words: Sequence[Word]) -> Iterator[list[Word]]:
    """One talker's words, as many at a time as fit in a cue."""
    group: list[Word] = []
    for word in words:
        if group and (
            _milliseconds(word.start - group[-1].end) >= _PAUSE
            or _milliseconds(word.end - group[0].start) > _LONGEST_CUE
            or _text([*group, word]).count("\n") >= _CUE_LINES
        ):
            yield group
            group = []
        group.append(word)
    yield group


def _cue(words: Sequence[Word]) -> _Cue:
    start = _milliseconds(words[0].start)
    return _Cue(start, min(_milliseconds(words[-1].end), start + _LONGEST_CUE), _text(words))


def _lengthened(cues: Sequence[_Cue]) -> Iterator[_Cue]:
    """A short cue stays until the next one starts, and if that is too soon, it comes earlier."""
    free_from = 0
    for cue, following in itertools.zip_longest(cues, cues[1:]):
        free_until = following.start if following else math.inf
        end = max(cue.end, int(min(cue.start + _SHORTEST_CUE, free_until)))
        start = min(cue.start, max(end - _SHORTEST_CUE, free_from))
        end = max(end, start + 1)  # both formats need a cue to last
        yield _Cue(start, end, cue.text)
        free_from = end


def _text(words: Sequence[Word]) -> str:
    text = text_of_turn(words)
    return textwrap.fill(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _span(cue: _Cue, decimal_mark: str) -> str:
    return f"{_clock(cue.start, decimal_mark)} --> {_clock(cue.end, decimal_mark)}"


def _clock(milliseconds: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
