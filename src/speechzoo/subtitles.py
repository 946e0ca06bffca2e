"""A transcript as SubRip (SRT) or WebVTT subtitles."""

import html
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from speechzoo.tasks.transcription.transcript import Transcript, Word, text_of_turn

__all__ = ["to_srt", "to_vtt"]

# The usual limits of broadcast subtitles. Times are in milliseconds.
_LINE_WIDTH = 42  # A Chinese, Japanese or Korean character is two wide.
_CUE_LINES = 2
_SHORTEST_CUE = 1000
_LONGEST_CUE = 7000
_PAUSE = 700

_SENTENCE_END = re.compile(r"[.!?…。！？।۔؟։።။។][\s\"'”’»“)」』]*$")
# Initials, titles, and ordinals as German writes them.
_ABBREVIATION = re.compile(r"(?:(?:[A-Z]\.)+|(?:Mrs?|Ms|Dr|Prof|St|Sra?|Mme|vs|\d\d?)\.)")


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
    """One talker's words, a sentence at a time, or as much of it as fits in a cue."""
    group: list[Word] = []
    for word in words:
        if group and (
            _milliseconds(word.start - group[-1].end) >= _PAUSE
            or _milliseconds(word.end - group[0].start) > _LONGEST_CUE
            or len(_lines([*group, word])) > _CUE_LINES
            or _starts_sentence(word, group)
        ):
            yield group
            group = []
        group.append(word)
    yield group


def _starts_sentence(word: Word, before: Sequence[Word]) -> bool:
    """But for one that follows too soon for the cue before it to be read."""
    last = before[-1].text
    return (
        _SENTENCE_END.search(last) is not None
        and not _ABBREVIATION.fullmatch(last)
        and not word.text[0].islower()
        and _milliseconds(word.start - before[0].start) >= _SHORTEST_CUE
    )


def _cue(words: Sequence[Word]) -> _Cue:
    start = _milliseconds(words[0].start)
    end = min(_milliseconds(words[-1].end), start + _LONGEST_CUE)
    return _Cue(start, end, "\n".join(_lines(words)))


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


def _lines(words: Sequence[Word]) -> list[str]:
    """Broken between words, whether or not a space parts them."""
    lines = [text_of_turn(words[:1])]
    for word in words[1:]:
        longer = lines[-1] + ("" if word.attached else " ") + word.text
        if _width(longer) <= _LINE_WIDTH:
            lines[-1] = longer
        else:
            lines.append(word.text)
    return lines


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    marks = sum(unicodedata.category(character) == "Mn" for character in text)
    return len(text) + wide - marks


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _span(cue: _Cue, decimal_mark: str) -> str:
    return f"{_clock(cue.start, decimal_mark)} --> {_clock(cue.end, decimal_mark)}"


def _clock(milliseconds: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
