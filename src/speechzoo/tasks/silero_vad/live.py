"""Finding speech in audio as it arrives, for `detect` and `live` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from speechzoo.audio import Resampler
from speechzoo.audio.live import LiveAudio
from speechzoo.bundle.session import Graph
from speechzoo.errors import InputError
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.scoring import Floats, FrameScorer, score_streams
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
        self.scorer = FrameScorer(graph, settings)
        self._segmenter = Segmenter(Rules.of(options, settings))
        self._source_length = self._model_length = 0

    def push(self, samples: Floats) -> list[SpeechEvent]:
        return self.judge(self.scorer.score(self.frames_of(samples)))

    def frames_of(self, samples: Floats) -> Floats:
        """The whole frames that these samples complete, at the graph's rate."""
        self._source_length += len(samples)
        return self._whole_frames(self._resampler.push(samples))

    def judge(self, probabilities: Floats) -> list[SpeechEvent]:
        """The events that are certain once those frames have been scored."""
        boundaries = self._segmenter.push(probabilities.tolist())
        return self._events(boundaries) if boundaries else []

    def close(self) -> list[SpeechEvent]:
        whole = self.scorer.score(self._whole_frames(self._resampler.close()))
        probabilities = whole.tolist() + self.scorer.close().tolist()
        return self._events(self._segmenter.close(probabilities, self._model_length))

    def _whole_frames(self, resampled: Floats) -> Floats:
        self._model_length += len(resampled)
        return self.scorer.whole_frames(resampled)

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

    def __init__(self, model: object, audio: LiveAudio, detector: Detector) -> None:
        self._model = model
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


def push_batch(
    model: object, streams: Sequence[LiveVad], chunks: Sequence[ArrayLike]
) -> list[list[SpeechEvent]]:
    """Push a chunk to each stream. If any chunk is refused, no stream has moved."""
    taken = _take_all(model, streams, chunks)
    detectors = [stream._detector for stream in streams]
    frames = list(map(Detector.frames_of, detectors, taken))
    probabilities = score_streams([detector.scorer for detector in detectors], frames)
    return list(map(Detector.judge, detectors, probabilities))


def _take_all(
    model: object, streams: Sequence[LiveVad], chunks: Sequence[ArrayLike]
) -> list[Floats]:
    if len(streams) != len(chunks):
        raise InputError(f"There are {len(chunks)} chunks for {len(streams)} streams. Match them.")
    taken: dict[LiveVad, Floats] = {}
    for index, (stream, chunk) in enumerate(zip(streams, chunks, strict=True)):
        try:
            if not isinstance(stream, LiveVad) or stream._model is not model:
                raise InputError("It is not from this model's live().")
            if stream in taken:
                raise InputError("It is listed twice. Join its chunks into one.")
            taken[stream] = stream._audio.take(chunk)
        except InputError as error:
            for earlier, samples in taken.items():
                earlier._audio.put_back(samples)
            raise type(error)(
                "Stream {index}: {why}", index=index, why=error.message, option=error.option
            ) from None
    return list(taken.values())
