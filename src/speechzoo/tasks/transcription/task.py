"""The methods of a speech-to-text model. A family adds its decoder and its way to find pauses."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from speechzoo.audio import AudioLike, open_audio, read_audio, resample
from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import ArrayMethod, Offer
from speechzoo.tasks.transcription.options import LONGEST_PIECE, TranscribeOptions
from speechzoo.tasks.transcription.pieces import Floats, Piece
from speechzoo.tasks.transcription.settings import TranscriberSettings
from speechzoo.tasks.transcription.tensorflow import transcribe_method
from speechzoo.tasks.transcription.transcript import Transcript, join


@dataclass(frozen=True)
class Recording:
    """The audio in hand: its name for messages, and the seconds at which it starts and ends."""

    name: str
    start: float
    end: float


class Transcriber(Task):
    """Transcribes audio of any length and sample rate, in constant memory."""

    settings: TranscriberSettings

    @property
    def sample_rate(self) -> int:
        """The rate at which the model listens."""
        return self.settings.sample_rate

    @property
    def labels(self) -> list[str]:
        """The characters and word pieces, in the order of `probabilities`."""
        return list(self.settings.labels)

    def probabilities(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Floats:
        """`[frames, labels]` for a clip of up to two minutes, run whole as the original would."""
        clip = read_audio(
            audio,
            sample_rate,
            channel=channel,
            start=start,
            end=end,
            max_seconds=LONGEST_PIECE,
            hint="Use transcribe, which cuts long recordings at pauses, or cut it yourself.",
        )
        samples = resample(clip.samples, clip.sample_rate, self.sample_rate)
        self._check_length(samples, clip.name)
        return self._run(samples)

    def transcribe(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_piece: float = TranscribeOptions.max_piece,
    ) -> Transcript:
        """The text, and each word's time and confidence.

        Audio longer than `max_piece` seconds is cut at pauses. With `start` and `end`, times
        still count from the beginning of the recording.
        """
        options = TranscribeOptions(max_piece)
        with open_audio(audio, sample_rate, channel=channel, start=start, end=end) as stream:
            # Resampling rounds the length up, which must not carry a word past the end.
            duration = stream.frames / stream.sample_rate if stream.frames else math.inf
            recording = Recording(stream.name, stream.start, stream.start + duration)
            blocks = stream.blocks(self._block_samples, resample_to=self.sample_rate)
            return join(self._transcribe_blocks(blocks, recording, options))

    def transcribe_batch(
        self,
        clips: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        max_piece: float = TranscribeOptions.max_piece,
    ) -> list[Transcript]:
        """`transcribe` for each clip. They run apart: on a CPU, padding would only add work."""
        if isinstance(clips, str | bytes | Mapping) or not isinstance(clips, Iterable):
            raise InputError("transcribe_batch takes a list of clips. For one, use transcribe.")
        return [
            self.transcribe(clip, sample_rate, channel=channel, max_piece=max_piece)
            for clip in clips
        ]

    def offer(self) -> Offer:
        return Offer(
            {
                "probabilities": ArrayMethod(self.probabilities, (None, len(self.labels))),
                "transcribe": transcribe_method(self.transcribe),
            }
        )

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        if probe.call == "probabilities":
            return {"probabilities": self.probabilities(audio, rate)}
        if probe.call == "best_labels":
            return {"best_labels": self.probabilities(audio, rate).argmax(1).tolist()}
        if probe.call == "transcribe":
            return _observed([self.transcribe(audio, rate)])
        if probe.call == "transcribe_batch":
            return _observed(self.transcribe_batch(audio, rate))
        raise BundleError(
            f"{type(self).__name__} has no probe call {probe.call!r}. Upgrade speechzoo."
        )

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)

    @property
    def _block_samples(self) -> int:
        """How many samples are read at a time."""
        return 8 * self.sample_rate

    @property
    def _fewest_samples(self) -> int:
        """The shortest clip that the graph takes."""
        return 1

    @abstractmethod
    def _transcribe_piece(self, piece: Piece, recording: Recording) -> Transcript:
        """Run the model on one piece, and decode the result."""

    @abstractmethod
    def _transcribe_long(
        self, blocks: Iterable[Floats], recording: Recording, options: TranscribeOptions
    ) -> Iterator[Transcript]:
        """Cut a recording into pieces of at most `options.max_piece`, and transcribe them."""

    def _transcribe_blocks(
        self, blocks: Iterator[Floats], recording: Recording, options: TranscribeOptions
    ) -> Iterable[Transcript]:
        head = []
        for block in blocks:
            head.append(block)
            if sum(map(len, head)) > options.max_piece * self.sample_rate:
                return self._transcribe_long(itertools.chain(head, blocks), recording, options)
        samples = np.concatenate(head)
        self._check_length(samples, recording.name)
        if not samples.any():
            return []  # Digital silence has no words, whatever the model makes of it.
        return [self._transcribe_piece(Piece(0, samples), recording)]

    def _check_length(self, samples: Floats, name: str) -> None:
        if len(samples) < self._fewest_samples:
            per_millisecond = self.sample_rate / 1000
            raise AudioError(
                f"{name} lasts {len(samples) / per_millisecond:g} ms, which is too short: one "
                f"frame takes {self._fewest_samples / per_millisecond:g} ms. Give a longer clip."
            )

    def _run(self, samples: Floats) -> Floats:
        """`[samples]` -> `[frames, labels]`."""
        ports = self.bundle.manifest.graphs[MAIN_GRAPH].inputs  # not every graph has `lengths`
        arrays = {"waveform": samples[None], "lengths": np.array([len(samples)])}
        result = self.graph().run(**{port.name: arrays[port.name] for port in ports})
        probabilities: Floats = result["probabilities"][0]
        return probabilities


def _observed(transcripts: list[Transcript]) -> Observation:
    words = [word for transcript in transcripts for word in transcript.words]
    return {
        "text": [transcript.text for transcript in transcripts],
        "words": [word.text for word in words],
        "word_times": np.array([(word.start, word.end) for word in words]).reshape(-1, 2),
    }
