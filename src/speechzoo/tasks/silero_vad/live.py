"""Finding speech in audio as it arrives, for `detect` and `live` alike."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from speechzoo.audio import Resampler
from speechzoo.audio.live import LiveAudio
from speechzoo.bundle.session import Graph
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.scoring import Floats, FrameScorer
from speechzoo.tasks.silero_vad.segments import Boundary, Rules, Segmenter
from speechzoo.tasks.silero_vad.settings import VadSettings


@dataclass(frozen=True)
class SpeechEvent:
    """Speech starts or ends at `time`, in seconds from the start of the stream."""

    kind: Literal["start", "end"]
    time: float


class Detector:
    """Mono samples at `sample_rate` to events: resample, score each frame, apply the rules."""

    def __init__(
        self, graph: Graph, settings: VadSettings, options: DetectOptions, sample_rate: int
    ) -> None:
        self._source_rate, self._model_rate = sample_rate, settings.sample_rate
        self._resampler = Resampler(sample_rate, settings.sample_rate)
        self._scorer = FrameScorer(graph, settings)
        self._segmenter = Segmenter(Rules.of(options, settings))
        self._source_length = self._model_length = 0

    def push(self, samples: Floats) -> list[SpeechEvent]:
        self._source_length += len(samples)
        probabilities = self._score(self._resampler.push(samples))
        return self._events(self._segmenter.push(probabilities))

    def close(self) -> list[SpeechEvent]:
        probabilities = self._score(self._resampler.close()) + self._scorer.close().tolist()
        return self._events(self._segmenter.close(probabilities, self._model_length))

    def _score(self, resampled: Floats) -> list[float]:
        self._model_length += len(resampled)
        probabilities: list[float] = self._scorer.push(resampled).tolist()
        return probabilities

    def _events(self, boundaries: list[Boundary]) -> list[SpeechEvent]:
        # Resampling rounds the length up, which must not carry a segment past the end.
        duration = self._source_length / self._source_rate
        return [
            SpeechEvent(kind, min(position / self._model_rate, duration))
            for kind, position in boundaries
        ]


class LiveVad:
    """One stream, made by `SileroVad.live`. Use it from one thread at a time.

    Its events alternate between `start` and `end`, and none is ever taken back.
    """

    def __init__(self, audio: LiveAudio, detector: Detector) -> None:
        self._audio = audio
        self._detector = detector

    def push(self, samples: ArrayLike) -> list[SpeechEvent]:
        """Add `[samples]` or `[samples, channels]`, and return the events that are now certain."""
        return self._detector.push(self._audio.take(samples))

    def close(self) -> list[SpeechEvent]:
        """End the stream, and return the remaining events."""
        if self._audio.closed:
            return []
        self._audio.close()
        return self._detector.close()
