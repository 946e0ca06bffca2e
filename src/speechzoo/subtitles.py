"""A transcript as SubRip (SRT) or WebVTT subtitles."""

import html
import textwrap
from collections.abc import Iterator, Sequence

from speechzoo.tasks.transcription.transcript import Transcript, Word

__all__ = ["to_srt", "to_vtt"]

# The usual limits of broadcast subtitles.
_LINE_CHARACTERS = 42
_CUE_LINES = 2
_CUE_SECONDS = 7.0
_PAUSE_SECONDS = 0.7


def to_srt(transcript: Transcript) -> str:
    """The text of an `.srt` file; empty if there are no words."""
    return "".join(
        f"{number}\n{_span(cue, ',')}\n{_text(cue)}\n\n"
        for number, cue in enumerate(_cues(transcript.words), 1)
    )


def to_vtt(transcript: Transcript) -> str:
    """The text of a `.vtt` file."""
    return "WEBVTT\n\n" + "".join(
        f"{_span(cue, '.')}\n{html.escape(_text(cue), quote=False)}\n\n"
        for cue in _cues(transcript.words)
    )


def _cues(words: Sequence[Word]) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in words:
        if cue and (
            word.start - cue[-1].end >= _PAUSE_SECONDS
            or word.end - cue[0].start > _CUE_SECONDS
            or _text([*cue, word]).count("\n") >= _CUE_LINES
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _text(cue: Sequence[Word]) -> str:
    text = " ".join(word.text for word in cue)
    return textwrap.fill(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def _span(cue: Sequence[Word], decimal_mark: str) -> str:
    start = round(cue[0].start * 1000)
    end = max(round(cue[-1].end * 1000), start + 1)  # both formats need a cue to last
    return f"{_clock(start, decimal_mark)} --> {_clock(end, decimal_mark)}"


def _clock(milliseconds: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
