"""Frame probabilities to stretches of speech, by the rules of Silero's `get_speech_timestamps`.

Positions and durations in this file are in samples.
"""

import math
from dataclasses import dataclass

Span = tuple[int, int]


@dataclass(frozen=True)
class Rules:
    """When speech begins and ends, and how it is padded."""

    frame: int
    threshold: float
    silence_threshold: float
    min_speech: int
    min_silence: int
    padding: int
    min_split_pause: int
    max_speech: float = math.inf


@dataclass
class _Speech:
    """A stretch of speech that has not ended yet."""

    start: int
    quiet_since: int | None = None
    longest_pause: Span = (0, 0)


class Segmenter:
    """Takes one probability at a time, and keeps nothing but the spans found so far."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._position = 0
        self._speech: _Speech | None = None
        self._spans: list[Span] = []

    def feed(self, probability: float) -> None:
        """Advance by one frame."""
        rules, now = self._rules, self._position
        self._position += rules.frame
        speaking = probability >= rules.threshold
        quiet = probability < rules.silence_threshold

        speech = self._speech
        if speech is None:
            self._speech = _Speech(now) if speaking else None
            return
        if speaking and speech.quiet_since is not None:
            begin, end = speech.longest_pause
            if now - speech.quiet_since > max(end - begin, rules.min_split_pause):
                speech.longest_pause = (speech.quiet_since, now)
            speech.quiet_since = None

        if now - speech.start > rules.max_speech - rules.frame - 2 * rules.padding:
            begin, end = speech.longest_pause
            if begin == end:  # No pause to split at, so split here.
                self._spans.append((speech.start, now))
                in_pause = quiet or speech.quiet_since is not None
                self._speech = None if in_pause else _Speech(now)
                return
            self._spans.append((speech.start, begin))
            speech = self._speech = _Speech(end)

        if quiet:
            if speech.quiet_since is None:
                speech.quiet_since = now
            if now - speech.quiet_since >= rules.min_silence:
                self._end(speech.quiet_since)

    def finish(self, length: int) -> list[Span]:
        """The padded spans of a recording that ended after `length` samples."""
        self._end(length)
        padding, spans = self._rules.padding, self._spans
        padded = []
        for index, (start, end) in enumerate(spans):
            # Neighbours share a gap that is too short to pad both.
            before = (start - spans[index - 1][1]) // 2 if index else start
            after = (spans[index + 1][0] - end) // 2 if index + 1 < len(spans) else length - end
            padded.append((start - min(padding, before), end + min(padding, after)))
        return padded

    def _end(self, position: int) -> None:
        if self._speech is not None and position - self._speech.start > self._rules.min_speech:
            self._spans.append((self._speech.start, position))
        self._speech = None
