"""Scoring a stream of audio, window by window."""

from collections.abc import Callable
from typing import Generic, TypeVar

from numpy.typing import ArrayLike

from speechzoo.audio.live import LiveAudio
from speechzoo.tasks.quality.windows import Window, WindowCutter

Result = TypeVar("Result")


class LiveScorer(Generic[Result]):
    """One stream, made by a quality model's `live`. Use it from one thread at a time."""

    def __init__(
        self, audio: LiveAudio, cutter: WindowCutter, score: Callable[[Window], Result]
    ) -> None:
        self._audio = audio
        self._cutter = cutter
        self._score = score

    def push(self, samples: ArrayLike) -> list[Result]:
        """Add `[samples]` or `[samples, channels]`, and score the windows that they complete."""
        return [self._score(window) for window in self._cutter.push(self._audio.take(samples))]

    def close(self) -> list[Result]:
        """End the stream, and score its last window.

        Raises:
            AudioError: The whole stream was too short to score.
        """
        if self._audio.closed:
            return []
        self._audio.close()
        return [self._score(window) for window in self._cutter.close()]
