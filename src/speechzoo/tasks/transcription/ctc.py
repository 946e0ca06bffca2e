"""What CTC recognisers share: a graph that gives each frame's probabilities for a set of labels."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from speechzoo.audio import AudioLike, read_audio, resample
from speechzoo.audio.decoder import Samples
from speechzoo.audio.sources import Channel
from speechzoo.batch.steps import Batching, padded, together
from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.errors import AudioError
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.offers import ArrayMethod, Offer
from speechzoo.tasks.silero_vad.scoring import Floats
from speechzoo.tasks.transcription.options import LONGEST_PIECE, TranscribeOptions
from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.transcription.settings import CtcSettings
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript

_BATCHING = Batching(seconds=10, padding=0.15)


class CtcTranscriber(Transcriber):
    """A family adds its decoder."""

    settings: CtcSettings

    @property
    def labels(self) -> list[str]:
        """The characters and word pieces, in the order of `probabilities`."""
        return list(self.settings.labels)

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
        """`[frames, labels]` for a clip of up to two minutes, run whole as the original would."""
        clip = read_audio(
            audio,
            sample_rate,
            channel=channel,
            track=track,
            start=start,
            end=end,
            max_seconds=LONGEST_PIECE,
            hint="Use transcribe, which cuts long recordings at pauses, or cut it yourself.",
        )
        samples = resample(clip.samples, clip.sample_rate, self.sample_rate)
        if len(samples) < self._fewest_samples:
            raise AudioError(
                "{path} lasts {length:g} ms, which is too short: one frame takes {least:g} ms. "
                "Give a longer clip.",
                path=clip.name,
                length=1000 * len(samples) / self.sample_rate,
                least=1000 * self._fewest_samples / self.sample_rate,
            )
        return self._run(samples)

    def offer(self) -> Offer:
        probabilities = ArrayMethod(self.probabilities, (None, len(self.labels)))
        return Offer({"probabilities": probabilities, **super().offer().methods})

    def observe(self, probe: Probe) -> Observation:
        if probe.call not in ("probabilities", "best_labels"):
            return super().observe(probe)
        probabilities = self.probabilities(probe.inputs["audio"], probe.inputs["sample_rate"])
        if probe.call == "best_labels":
            return {"best_labels": probabilities.argmax(1).tolist()}
        return {"probabilities": probabilities}

    @property
    def _fewest_samples(self) -> int:
        """The shortest clip that the graph takes."""
        return 1

    @abstractmethod
    def _decode(self, probabilities: Floats, piece: Piece) -> Transcript:
        """The words in a piece's `[frames, labels]`."""

    def _recognise(
        self, pieces: Iterator[Piece], options: TranscribeOptions
    ) -> Iterator[Transcript]:
        for piece in pieces:
            if len(piece.samples) >= self._fewest_samples:
                yield self._decode(self._run(piece.samples), piece)

    def _run_whole(self, audio: AudioLike, sample_rate: int) -> tuple[Floats, Piece]:
        """For verification, a clip is one piece, speech or not, as it is for the original."""
        clip = read_audio(audio, sample_rate)
        samples = resample(clip.samples, clip.sample_rate, self.sample_rate)
        return self._run(samples), Piece(samples, 0, clip.duration)

    def _run(self, samples: Samples) -> Floats:
        """`[samples]` -> `[frames, labels]`."""
        seconds = len(samples) / self.sample_rate
        return together(self._run_batch, samples, seconds, _BATCHING)

    def _run_batch(self, clips: Sequence[Samples]) -> list[Floats]:
        ports = self.bundle.manifest.graphs[MAIN_GRAPH].inputs
        if all(port.name != "lengths" for port in ports):  # Then padding would change the answer.
            return [self.graph().run(waveform=clip[None])["probabilities"][0] for clip in clips]
        waveform, lengths = padded(clips)
        result = self.graph().run(waveform=waveform, lengths=lengths)
        items = zip(result["probabilities"], result["frame_lengths"], strict=True)
        return [probabilities[:frames] for probabilities, frames in items]
