"""Scoring a stream of audio, window by window."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from speechzoo.audio.live import LiveAudio
from speechzoo.tasks.nisqa.scores import WindowScores
from speechzoo.tasks.nisqa.windows import Window, WindowCutter


class LiveNisqa:
    """One stream, made by `Nisqa.live`. Use it from one thread at a time."""

    def __init__(
        self, audio: LiveAudio, cutter: WindowCutter, score: Callable[[Window], WindowScores]
    ) -> None:
        self._audio = audio
        self._cutter = cutter
        self._score = score

    def push(self, samples: ArrayLike) -> list[WindowScores]:
        """Add `[samples]` or `[samples, channels]`, and score the windows that they complete."""
        return [self._score(window) for window in self._cutter.push(self._audio.take(samples))]

    def close(self) -> list[WindowScores]:
        """End the stream, and score its last window.

        Raises:
            AudioError: The whole stream was too short to score.
        """
        if self._audio.closed:
            return []
        self._audio.close()
        return [self._score(window) for window in self._cutter.close()]
