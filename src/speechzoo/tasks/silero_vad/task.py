"""The verbs of Silero VAD."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np

from speechzoo.audio import AudioLike, AudioStream, open_audio
from speechzoo.bundle.probes import Observation, Probe
from speechzoo.errors import BundleError, InputError
from speechzoo.tasks.base import Task
from speechzoo.tasks.silero_vad.scoring import Floats, block_samples, score_blocks
from speechzoo.tasks.silero_vad.segments import Rules, Segmenter

_MIN_SPLIT_PAUSE = 0.098  # seconds; a shorter pause is no place to split over-long speech


@dataclass(frozen=True)
class Segment:
    """A stretch of speech, in seconds from the start of the recording."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.start


class SileroVad(Task):
    """Finds speech in audio of any length, in constant memory. Other rates become 16 kHz."""

    @property
    def sample_rate(self) -> int:
        """The rate at which the model listens."""
        return int(self.settings["sample_rate"])

    @property
    def frame_seconds(self) -> float:
        """How much audio one probability covers."""
        return int(self.settings["frame_samples"]) / self.sample_rate

    def probabilities(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Floats:
        """The probability of speech in each frame, `[frames]`. Zeros complete the last frame."""
        with open_audio(audio, sample_rate, channel=channel) as stream:
            return np.concatenate([scores for _, scores in self._score(stream)])

    def detect(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        threshold: float = 0.5,
        silence_threshold: float | None = None,
        min_speech: float = 0.25,
        max_speech: float | None = None,
        min_silence: float = 0.1,
        padding: float = 0.03,
    ) -> list[Segment]:
        """The stretches of speech, as Silero's `get_speech_timestamps` gives them.

        Args:
            threshold: Speech starts at a frame with at least this probability.
            silence_threshold: It ends below this one; by default 0.15 under `threshold`.
            min_speech: Speech of at most this many seconds is dropped.
            max_speech: Longer speech is split, at its longest pause if it has one.
            min_silence: A shorter pause does not end a segment.
            padding: Seconds added at both ends of each segment.
        """
        _check("threshold", threshold, most=1)
        if silence_threshold is None:
            silence_threshold = max(threshold - 0.15, 0.01)
        else:
            _check("silence_threshold", silence_threshold, most=threshold)
        rules = Rules(
            frame=self.settings["frame_samples"],
            threshold=threshold,
            silence_threshold=silence_threshold,
            min_speech=self._samples("min_speech", min_speech),
            min_silence=self._samples("min_silence", min_silence),
            padding=self._samples("padding", padding),
            min_split_pause=round(_MIN_SPLIT_PAUSE * self.sample_rate),
            max_speech=(
                math.inf
                if max_speech is None or max_speech == math.inf
                else self._samples("max_speech", max_speech, 2 * (padding + self.frame_seconds))
            ),
        )
        segmenter, length = Segmenter(rules), 0
        with open_audio(audio, sample_rate, channel=channel) as stream:
            for block, scores in self._score(stream):
                length += len(block)
                for probability in scores.tolist():
                    segmenter.feed(probability)
            duration = stream.frames / stream.sample_rate if stream.frames else math.inf
        # Resampling rounds the length up, which must not carry a segment past the end.
        rate = self.sample_rate
        return [Segment(a / rate, min(b / rate, duration)) for a, b in segmenter.finish(length)]

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        if probe.call == "probabilities":
            return {"probabilities": self.probabilities(audio, rate)}
        if probe.call == "detect":
            segments = self.detect(audio, rate)
            return {"segments": [[round(s.start * rate), round(s.end * rate)] for s in segments]}
        raise BundleError(f"Silero VAD has no probe call {probe.call!r}. Upgrade speechzoo.")

    def _score(self, stream: AudioStream) -> Iterator[tuple[Floats, Floats]]:
        blocks = stream.blocks(block_samples(self.settings), resample_to=self.sample_rate)
        return score_blocks(self.graph(), self.settings, blocks)

    def _samples(self, name: str, seconds: float, least: float = 0) -> int:
        _check(name, seconds, least=least)
        return round(seconds * self.sample_rate)


def _check(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        wanted = (
            f"at least {least:g} seconds" if most == math.inf else f"from {least:g} to {most:g}"
        )
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
