"""Frame probabilities to stretches of speech, by the rules of Silero's `get_speech_timestamps`.

Silero finds all the segments and then pads them. Here each boundary is given out as soon as no
later audio can move it. Positions and durations in this file are in samples.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.settings import VadSettings

_MIN_SPLIT_PAUSE = 0.098  # seconds; a shorter pause is no place to split over-long speech


class Boundary(NamedTuple):
    kind: Literal["start", "end"]
    position: int


@dataclass(frozen=True)
class Rules:
    """`DetectOptions` in samples. `split_after` is `max_speech` less the padding and a frame."""

    frame: int
    threshold: float
    silence_threshold: float
    min_speech: int
    min_silence: int
    padding: int
    min_split_pause: int
    split_after: float

    @classmethod
    def of(cls, options: DetectOptions, settings: VadSettings) -> Self:
        rate, frame = settings.sample_rate, settings.frame_samples
        padding = round(options.padding * rate)
        silence_threshold = options.silence_threshold
        if silence_threshold is None:
            silence_threshold = max(options.threshold - 0.15, 0.01)
        split_after = math.inf
        if options.max_speech is not None and options.max_speech < math.inf:
            split_after = round(options.max_speech * rate) - 2 * padding - frame
        return cls(
            frame=frame,
            threshold=options.threshold,
            silence_threshold=silence_threshold,
            min_speech=round(options.min_speech * rate),
            min_silence=round(options.min_silence * rate),
            padding=padding,
            min_split_pause=round(_MIN_SPLIT_PAUSE * rate),
            split_after=split_after,
        )


@dataclass
class _Speech:
    """A stretch of speech that has not ended yet. It is `announced` once it is sure to be kept."""

    start: int
    announced: bool = False
    quiet_since: int | None = None
    longest_pause: range = range(0)


class Segmenter:
    """Turns one recording's probabilities into padded boundaries: start, end, start and so on."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._position = 0  # of the next frame
        self._speech: _Speech | None = None
        self._unpadded_end: int | None = None  # waits for what follows, which may share its padding
        self._found: list[Boundary] = []

    def push(self, probabilities: Iterable[float]) -> list[Boundary]:
        """Take whole frames, and return the boundaries that are now certain."""
        for probability in probabilities:
            self._step(probability)

        speech = self._speech
        if speech is not None:
            earliest_end = self._position if speech.quiet_since is None else speech.quiet_since
            if earliest_end - speech.start > self._rules.min_speech:
                self._announce(speech)
        if self._unpadded_end is not None:
            earliest_start = self._position if speech is None else speech.start
            if earliest_start - self._unpadded_end >= 2 * self._rules.padding:
                self._found.append(Boundary("end", self._unpadded_end + self._rules.padding))
                self._unpadded_end = None
        return self._take_found()

    def close(self, probabilities: Iterable[float], length: int) -> list[Boundary]:
        """Take the last frames of a recording of `length` samples, and return the rest."""
        for probability in probabilities:
            self._step(probability)
        if self._speech is not None:
            self._keep_if_long_enough(self._speech, length)
        if self._unpadded_end is not None:
            end = min(self._unpadded_end + self._rules.padding, length)
            self._found.append(Boundary("end", end))
        return self._take_found()

    def _step(self, probability: float) -> None:
        """Advance by one frame."""
        rules, speech, now = self._rules, self._speech, self._position
        self._position += rules.frame
        speaking = probability >= rules.threshold
        quiet = probability < rules.silence_threshold

        if speech is None:
            if speaking:
                self._speech = _Speech(now)
            return

        if speaking and speech.quiet_since is not None:
            pause = range(speech.quiet_since, now)
            if len(pause) > max(len(speech.longest_pause), rules.min_split_pause):
                speech.longest_pause = pause
            speech.quiet_since = None

        if now - speech.start > rules.split_after:
            if not speech.longest_pause:  # No pause to split at, so split here.
                self._keep(speech, now)
                in_pause = quiet or speech.quiet_since is not None
                self._speech = None if in_pause else _Speech(now)
                return
            self._keep(speech, speech.longest_pause.start)
            speech = self._speech = _Speech(speech.longest_pause.stop)

        if quiet:
            if speech.quiet_since is None:
                speech.quiet_since = now
            if now - speech.quiet_since >= rules.min_silence:
                self._keep_if_long_enough(speech, speech.quiet_since)
                self._speech = None

    def _keep_if_long_enough(self, speech: _Speech, end: int) -> None:
        if end - speech.start > self._rules.min_speech:
            self._keep(speech, end)

    def _keep(self, speech: _Speech, end: int) -> None:
        self._announce(speech)
        self._unpadded_end = end

    def _announce(self, speech: _Speech) -> None:
        """Give out the start, after the end before it. They share a gap too short to pad both."""
        if speech.announced:
            return
        speech.announced = True
        padding = min(self._rules.padding, speech.start)
        if self._unpadded_end is not None:
            padding = min(padding, (speech.start - self._unpadded_end) // 2)
            self._found.append(Boundary("end", self._unpadded_end + padding))
            self._unpadded_end = None
        self._found.append(Boundary("start", speech.start - padding))

    def _take_found(self) -> list[Boundary]:
        found, self._found = self._found, []
        return found
