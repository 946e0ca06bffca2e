"""The methods of Silero VAD."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.audio import AudioLike, AudioStream, open_audio, open_talkers
from speechzoo.audio.decoder import Samples
from speechzoo.audio.live import LiveAudio
from speechzoo.audio.resampling import resample_chunks
from speechzoo.audio.sources import Channel
from speechzoo.bundle.session import Graph
from speechzoo.errors import BundleError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import ArrayMethod, Method, Offer, RecordMethod, Spec, Values
from speechzoo.tasks.silero_vad.hearing import hear
from speechzoo.tasks.silero_vad.live import Detector, LiveVad, SpeechEvent, push_batch
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.scoring import BLOCK_FRAMES, Floats, FrameScorer, block_samples
from speechzoo.tasks.silero_vad.segments import Rules, Segmenter
from speechzoo.tasks.silero_vad.settings import NARROWBAND_GRAPH, VadSettings
from speechzoo.tasks.silero_vad.tensorflow import fixed_graph


@dataclass(frozen=True)
class Segment:
    """A stretch of speech, in seconds from the start of the recording.

    It has a `channel`, from 0, if the recording's channels held different talkers.
    """

    start: float
    end: float
    channel: int | None = None

    @property
    def duration(self) -> float:
        return self.end - self.start


class SileroVad(Task):
    """Finds speech in audio of any length, in constant memory.

    Audio at 8 kHz or less goes to Silero's network for 8 kHz, and all other audio becomes 16 kHz.
    """

    settings: VadSettings

    @property
    def sample_rate(self) -> int:
        """The rate at which the main network listens."""
        return self.settings.sample_rate

    @property
    def frame_seconds(self) -> float:
        """How much audio one probability covers."""
        return self.settings.frame_samples / self.settings.sample_rate

    def probabilities(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Floats:
        """The probability of speech in each frame, `[frames]`. Zeros complete the last frame."""
        with open_audio(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        ) as stream:
            graph, settings = self._network_for(stream.sample_rate)
            scorer = FrameScorer(graph, settings)
            blocks = stream.blocks(block_samples(settings), resample_to=settings.sample_rate)
            return np.concatenate([scorer.score(block) for block in blocks])

    def detect(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
        threshold: float = 0.5,
        silence_threshold: float | None = None,
        min_speech: float = 0.25,
        max_speech: float | None = None,
        min_silence: float = 0.1,
        padding: float = 0.03,
    ) -> list[Segment]:
        """The stretches of speech, as Silero's `get_speech_timestamps` gives them.

        Args:
            channel: The channel to take, from 0, or "mix". By default, ordinary stereo is
                averaged, and channels with different talkers are searched apart.
            track: The sound track of a video, from 0.
            start: Seconds to skip. Times still count from the beginning of the recording.
            end: Where to stop, in seconds.
            threshold: Speech starts at a frame with at least this probability.
            silence_threshold: It ends below this one; by default 0.15 under `threshold`.
            min_speech: Speech of at most this many seconds is dropped.
            max_speech: Longer speech is split, at its longest pause if it has one.
            min_silence: A shorter pause does not end a segment.
            padding: Seconds added at both ends of each segment.
        """
        options = DetectOptions(
            threshold=threshold,
            silence_threshold=silence_threshold,
            min_speech=min_speech,
            max_speech=max_speech,
            min_silence=min_silence,
            padding=padding,
        )
        with open_talkers(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        ) as streams:
            found = [segment for stream in streams for segment in self._segments(stream, options)]
        return sorted(found, key=lambda segment: segment.start)

    def detect_at_any_level(
        self, blocks: Iterable[Samples], sample_rate: int, options: DetectOptions
    ) -> list[Segment]:
        """As `detect` for mono blocks of any size, but it also finds talkers who are very soft.

        Times count from the first block.
        """
        graph, settings = self._network_for(sample_rate)
        rate = settings.sample_rate
        segmenter = Segmenter(Rules.of(options, settings))
        probabilities: list[float] = []
        boundaries, length = [], 0
        for heard in hear(resample_chunks(blocks, sample_rate, rate), graph, settings):
            boundaries += segmenter.push(probabilities)  # A block behind: the last ends the search.
            probabilities, length = heard.probabilities.tolist(), length + len(heard.samples)
        boundaries += segmenter.close(probabilities, length)
        return _paired([boundary.position / rate for boundary in boundaries])

    def live(
        self,
        sample_rate: int,
        *,
        channel: Channel = None,
        threshold: float = 0.5,
        silence_threshold: float | None = None,
        min_speech: float = 0.25,
        max_speech: float | None = None,
        min_silence: float = 0.1,
        padding: float = 0.03,
    ) -> LiveVad:
        """Start a stream. Its events are the starts and ends that `detect` finds in the whole."""
        options = DetectOptions(
            threshold=threshold,
            silence_threshold=silence_threshold,
            min_speech=min_speech,
            max_speech=max_speech,
            min_silence=min_silence,
            padding=padding,
        )
        audio = LiveAudio(sample_rate, channel)
        graph, settings = self._network_for(audio.sample_rate)
        return LiveVad(self, audio, Detector(graph, settings, options, audio.sample_rate))

    def push_batch(
        self, streams: Iterable[LiveVad], chunks: Iterable[ArrayLike]
    ) -> list[list[SpeechEvent]]:
        """Push one chunk to each of several live streams, and return each one's events.

        Streams that complete as many frames share one call of the graph, which is most of a small
        chunk's cost. They may differ in rate, options and chunk size.
        """
        return push_batch(self, list(streams), list(chunks))

    def offer(self) -> Offer:
        times = dict.fromkeys(("start", "end"), Spec("float64", (None,)))
        methods: dict[str, Method] = {
            "detect": RecordMethod(self.detect, _times, times),
            "probabilities": ArrayMethod(self.probabilities, (None,)),
        }
        return Offer(methods, functools.partial(fixed_graph, self.settings))

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        if probe.call == "probabilities":
            return {"probabilities": self.probabilities(audio, rate)}
        if probe.call == "detect":
            segments = self.detect(audio, rate)
            return {"segments": [[round(s.start * rate), round(s.end * rate)] for s in segments]}
        raise BundleError(f"Silero VAD has no probe call {probe.call!r}. Upgrade speechzoo.")

    def _segments(self, stream: AudioStream, options: DetectOptions) -> list[Segment]:
        graph, settings = self._network_for(stream.sample_rate)
        detector = Detector(graph, settings, options, stream.sample_rate)
        blocks = stream.blocks(round(BLOCK_FRAMES * self.frame_seconds * stream.sample_rate))
        events = [event for block in blocks for event in detector.push(block)]
        times = [stream.start + event.time for event in events + detector.close()]
        return _paired(times, stream.channel)

    def _network_for(self, sample_rate: int) -> tuple[Graph, VadSettings]:
        narrowband = self.settings.narrowband
        if narrowband is not None and sample_rate <= narrowband.sample_rate:
            return self.graph(NARROWBAND_GRAPH), narrowband
        return self.graph(), self.settings


def _times(segments: list[Segment]) -> Values:
    return {
        "start": [segment.start for segment in segments],
        "end": [segment.end for segment in segments],
    }


def _paired(times: list[float], channel: int | None = None) -> list[Segment]:
    """From times that alternate between starts and ends."""
    return [Segment(*span, channel) for span in zip(times[0::2], times[1::2], strict=True)]
