"""Whisper: transcripts with case and punctuation, in the language that is spoken or in English."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from speechzoo.audio import AudioLike, AudioStream, read_audio, resample
from speechzoo.audio.sources import Channel
from speechzoo.bundle.folder import read_settings
from speechzoo.bundle.location import Outline
from speechzoo.bundle.session import Array, Graph, SessionOptions
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript
from speechzoo.tasks.whisper.reading import Reader
from speechzoo.tasks.whisper.settings import DECODER, ENCODER, VOCABULARY, WhisperSettings
from speechzoo.tasks.whisper.steps import Encoded, Steps, WithoutShortlist, softmax
from speechzoo.tasks.whisper.vocabulary import Vocabulary
from speechzoo.tasks.whisper.windows import Window, pack


@dataclass(frozen=True)
class Decoding:
    """The original's answer for one window. `tokens` lack the prompt and the end token."""

    tokens: list[int]
    transcript: Transcript


class Whisper(Transcriber):
    """Speech to text in many languages, and translation into English."""

    settings: WhisperSettings

    def decode(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
        language: str | None = None,
        translate: bool = False,
    ) -> Decoding:
        """Decode a clip of up to 30 s greedily, as the original would.

        Unlike `transcribe`, it invents words for silence, and may skip or repeat speech.
        """
        options = TranscribeOptions(language=language, translate=translate)
        self.check(options, self._outline)
        clip = read_audio(
            audio,
            sample_rate,
            channel=channel,
            track=track,
            start=start,
            end=end,
            max_seconds=self._window_seconds,
            hint="Use transcribe, which cuts long recordings at pauses, or cut it yourself.",
        )
        samples = resample(clip.samples, clip.sample_rate, self.sample_rate)
        samples = samples[: self.settings.window_samples]  # Resampling rounds the length up.
        first = start or 0.0
        piece = Piece(samples, first, first + len(clip.samples) / clip.sample_rate)
        draft, transcript = self._reader(options).read_plainly(Window([piece]))
        return Decoding(draft.tokens, transcript)

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "graphs":
            return self._observe_graphs(**inputs)
        if probe.call != "decode":
            return super().observe(probe)
        decodings = [self.decode(clip, self.sample_rate) for clip in inputs["audio"]]
        transcripts = [decoding.transcript for decoding in decodings]
        return {
            "tokens": [decoding.tokens for decoding in decodings],
            "language": [transcript.language for transcript in transcripts],
            "words": [word for transcript in transcripts for word in transcript.text.split()],
        }

    def _observe_graphs(
        self, waveform: Array, lengths: Array, tokens: Array, every: int, frames: int
    ) -> Observation:
        """A padded batch, whose last token meets the others in the cache.

        The answers are stored, so they hold only some of the logits, and the first frames.
        """
        audio = Encoded(self.graph(ENCODER).run(waveform=waveform, lengths=lengths))
        steps = Steps(self._decoder, audio)
        logits, _ = steps.take(tokens[:, :-1])
        wanted = range(0, logits.shape[1], every)
        logits, alignment = steps.take(tokens[:, -1:], wanted)
        return {"logits": logits[:, wanted], "attention": softmax(alignment)[:, :, 0, :frames]}

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        Transcriber.tune_session(options, graph)
        if graph == ENCODER:  # Planned reuse is 4 % slower here, and peaks higher.
            options.enable_mem_reuse = False

    @classmethod
    def _languages_of(cls, model: Outline) -> list[str]:
        return read_settings(model.settings, WhisperSettings, model.name).languages

    @classmethod
    def _translates(cls, model: Outline) -> bool:
        return len(cls._languages_of(model)) > 1

    def _recognise(
        self, pieces: Iterator[Piece], options: TranscribeOptions
    ) -> Iterable[Transcript]:
        longest = min(round(options.max_piece * self.sample_rate), self.settings.window_samples)
        return self._reader(options).read(pack(pieces, longest))

    def _pieces(self, stream: AudioStream, max_seconds: float) -> Iterator[Piece]:
        return super()._pieces(stream, min(max_seconds, self._window_seconds))

    def _reader(self, options: TranscribeOptions) -> Reader:
        settings = self.settings
        return Reader(
            encoder=self.graph(ENCODER),
            decoder=self._decoder,
            settings=settings,
            vocabulary=self._vocabulary,
            language=options.language or settings.language,
            translate=options.translate,
        )

    @property
    def _decoder(self) -> Graph:
        inputs = [port.name for port in self.bundle.manifest.graphs[DECODER].inputs]
        return self.graph(DECODER) if "wanted" in inputs else WithoutShortlist(self.graph(DECODER))

    @property
    def _window_seconds(self) -> float:
        return self.settings.window_samples / self.sample_rate

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(json.loads(self.bundle.path(VOCABULARY).read_bytes()))
