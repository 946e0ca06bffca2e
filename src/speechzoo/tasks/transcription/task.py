"""The methods of any speech-to-text model. A family only turns pieces of speech into words."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping

from speechzoo.audio import AudioLike, AudioStream, open_talkers, read_audio, resample
from speechzoo.audio.sources import Channel
from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.errors import BundleError, InputError
from speechzoo.notices import warn
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import Offer
from speechzoo.tasks.silero_vad.hearing import hear
from speechzoo.tasks.silero_vad.scoring import FrameScorer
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
    ) -> Transcript:
        """The text of the speech, and each word's time and confidence.

        Args:
            channel: The channel to take, from 0, or "mix". By default, ordinary stereo is
                averaged, and channels with different talkers are transcribed apart.
            track: The sound track of a video, from 0.
            start: Seconds to skip. Times still count from the beginning of the recording.
            end: Where to stop, in seconds.
            max_piece: Longer speech is cut at its pauses.
        """
        options = TranscribeOptions(max_piece)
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
    ) -> list[Transcript]:
        """`transcribe` for each clip. They run apart: on a CPU, padding would only add work."""
        if isinstance(clips, str | bytes | Mapping) or not isinstance(clips, Iterable):
            raise InputError("transcribe_batch takes a list of clips. For one, use transcribe.")
        return [
            self.transcribe(clip, sample_rate, channel=channel, track=track, max_piece=max_piece)
            for clip in clips
        ]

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
        return transcript

    def _pieces(self, stream: AudioStream, max_seconds: float) -> Iterator[Piece]:
        if vad := self.settings.vad:
            rate = vad.sample_rate
            listen = functools.partial(hear, graph=self.graph(VAD_GRAPH), settings=vad)
        else:
            rate = self.sample_rate
            listen = functools.partial(hear_by_level, rate=rate)
        for piece in find_speech(stream, rate, listen, max_seconds):
            yield piece._replace(samples=resample(piece.samples, rate, self.sample_rate))
