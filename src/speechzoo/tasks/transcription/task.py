"""The methods of any speech-to-text model. A family only turns pieces of speech into words."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from speechzoo.audio import AudioLike, AudioStream, open_talkers, read_audio, resample
from speechzoo.audio.sources import Channel
from speechzoo.bundle.location import READY, Outline
from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.errors import BundleError, DownloadError, InputError, OptionError
from speechzoo.notices import warn
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import Offer
from speechzoo.tasks.silero_vad.hearing import hear
from speechzoo.tasks.silero_vad.scoring import FrameScorer
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.pieces import Piece, find_speech, hear_by_level
from speechzoo.tasks.transcription.settings import VAD_GRAPH, TranscriberSettings
from speechzoo.tasks.transcription.tensorflow import transcribe_method
from speechzoo.tasks.transcription.transcript import Transcript, conversation, join


class Transcriber(Task):
    """Transcribes audio of any length and sample rate, in constant memory."""

    settings: TranscriberSettings

    @property
    def sample_rate(self) -> int:
        """The rate at which the model listens."""
        return self.settings.sample_rate

    @property
    def languages(self) -> list[str]:
        """The codes of those that the model knows; none if its bundle does not say."""
        return self._languages_of(self._outline)

    def transcribe(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
        max_piece: float = TranscribeOptions.max_piece,
        language: str | None = None,
        translate: bool = False,
    ) -> Transcript:
        """The text of the speech, and each word's time and confidence.

        Args:
            channel: The channel to take, from 0, or "mix". By default, ordinary stereo is
                averaged, and channels with different talkers are transcribed apart.
            track: The sound track of a video, from 0.
            start: Seconds to skip. Times still count from the beginning of the recording.
            end: Where to stop, in seconds.
            max_piece: Longer speech is cut at its pauses.
            language: One of `languages`. By default, a model that has several detects it.
                It is obeyed, with a warning if most of the speech is surely in another.
            translate: Write English, whatever is spoken. Only a multilingual Whisper can.
        """
        options = TranscribeOptions(max_piece, language, translate)
        self.check(options, self._outline)
        talkers = open_talkers(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        )
        with talkers as streams:
            return self._transcribe_talkers(streams, options)

    def transcribe_batch(
        self,
        clips: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        max_piece: float = TranscribeOptions.max_piece,
        language: str | None = None,
        translate: bool = False,
    ) -> list[Transcript]:
        """`transcribe` for each clip. They run apart: on a CPU, padding would only add work."""
        if isinstance(clips, str | bytes | Mapping) or not isinstance(clips, Iterable):
            raise InputError("transcribe_batch takes a list of clips. For one, use transcribe.")
        transcribe = functools.partial(
            self.transcribe,
            channel=channel,
            track=track,
            max_piece=max_piece,
            language=language,
            translate=translate,
        )
        return [transcribe(clip, sample_rate) for clip in clips]

    @classmethod
    def check(cls, options: TranscribeOptions, model: Outline) -> None:
        """Refuse what a model was not trained to do. This needs none of its weights."""
        languages = cls._languages_of(model)
        if options.language is not None and options.language not in languages:
            advice = "Set `language` to one of: {codes}." if languages else "Leave `language` out."
            raise OptionError(
                "{model} does not list the language {language!r}. " + advice,
                model=model.name,
                language=options.language,
                codes=", ".join(languages),
                option="language",
            )
        if options.translate and not cls._translates(model):
            raise OptionError(
                "{model} cannot translate. Leave `translate` out, or use whisper_base.",
                model=model.name,
                option="translate",
            )

    def offer(self) -> Offer:
        return Offer({"transcribe": transcribe_method(self.transcribe)})

    def observe(self, probe: Probe) -> Observation:
        if probe.call == "vad" and self.settings.vad:
            clip = read_audio(probe.inputs["audio"], probe.inputs["sample_rate"])
            scorer = FrameScorer(self.graph(VAD_GRAPH), self.settings.vad)
            return {"vad": scorer.score(clip.samples)}
        raise BundleError(
            f"{type(self).__name__} has no probe call {probe.call!r}. Upgrade speechzoo."
        )

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)

    @classmethod
    def _languages_of(cls, model: Outline) -> list[str]:
        return model.languages

    @classmethod
    def _translates(cls, model: Outline) -> bool:
        return False

    @functools.cached_property
    def _outline(self) -> Outline:
        return Outline.of(self.bundle.manifest)

    @functools.cached_property
    def _ready_vad(self) -> SileroVad | None:
        """For an early bundle, which carries none and must still work offline."""
        try:
            return SileroVad.load(f"{READY}silero_vad", threads=1)
        except DownloadError:
            warn(
                "{path} has no VAD, and silero_vad cannot be downloaded, so music may give words. "
                "Export it again.",
                path=self.bundle.folder,
            )
            return None

    @abstractmethod
    def _recognise(
        self, pieces: Iterator[Piece], options: TranscribeOptions
    ) -> Iterable[Transcript]:
        """Turn one talker's pieces into words, in order. Several pieces may give one part."""

    def _transcribe_talkers(
        self, streams: Iterable[AudioStream], options: TranscribeOptions
    ) -> Transcript:
        talkers = {}
        for stream in streams:
            pieces = self._pieces(stream, options.max_piece)
            talkers[stream.channel] = join(self._recognise(pieces, options))
        transcript = conversation(talkers)
        if not transcript.text:
            warn("No speech was found in {path}, so its transcript is empty.", path=stream.name)
        elif len(self.languages) == 1:
            transcript = replace(transcript, language=self.languages[0])
        elif options.language and transcript.language not in (None, options.language):
            warn(
                "The speech in {path} sounds like {heard!r}, not {given!r}. "
                "Leave `language` out, or correct it.",
                path=stream.name,
                heard=transcript.language,
                given=options.language,
                option="language",
            )
            transcript = replace(transcript, language=options.language)
        return transcript

    def _pieces(self, stream: AudioStream, max_seconds: float) -> Iterator[Piece]:
        if vad := self.settings.vad:
            rate = vad.sample_rate
            listen = functools.partial(hear, graph=self.graph(VAD_GRAPH), settings=vad)
        elif borrowed := self._ready_vad:
            rate = borrowed.settings.sample_rate
            listen = functools.partial(hear, graph=borrowed.graph(), settings=borrowed.settings)
        else:
            rate = self.sample_rate
            listen = functools.partial(hear_by_level, rate=rate)
        for piece in find_speech(stream, rate, listen, max_seconds):
            yield piece._replace(samples=resample(piece.samples, rate, self.sample_rate))
