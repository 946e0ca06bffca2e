"""Speech quality scores for clips, batches, long recordings and live audio, from any model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Generic

import numpy as np
from typing_extensions import TypeVar

from speechzoo.audio import Audio, AudioLike, open_audio, read_audio, resample
from speechzoo.audio.decoder import Samples
from speechzoo.audio.live import LiveAudio
from speechzoo.audio.sources import Channel
from speechzoo.batch.steps import Batching, padded, together
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.messages import Message
from speechzoo.notices import collect_warnings
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.offers import Offer
from speechzoo.tasks.quality.batches import SHORT_CLIPS, batches, is_one_clip
from speechzoo.tasks.quality.live import LiveScorer
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.scores import Scores, WindowScores
from speechzoo.tasks.quality.settings import QualitySettings
from speechzoo.tasks.quality.silence import is_silent
from speechzoo.tasks.quality.tensorflow import scoring_offer
from speechzoo.tasks.quality.windows import Window, WindowCutter, windows_of

OfClip = TypeVar("OfClip", bound=Scores, default=Scores, covariant=True)
OfWindow = TypeVar("OfWindow", bound=WindowScores, default=WindowScores, covariant=True)

TOO_LONG = Message("Score it in pieces, with `window` (score_windows in Python).", option="window")


class QualityModel(Task, Generic[OfClip, OfWindow]):
    """A model whose graph goes from `waveform` and `lengths` to `scores`, `[batch, outputs]`.

    A family names the records of its scores and, if need be, its own settings and resampler.
    Audio is scored untrimmed and at its own level.
    """

    settings: QualitySettings
    clip_scores: type[OfClip]
    window_scores: type[OfWindow]
    batching: ClassVar[Batching] = SHORT_CLIPS
    """What a corpus run puts into one run of the graph, on a CPU."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the scores that this model predicts."""
        return tuple(self.settings.outputs)

    @property
    def max_seconds(self) -> float:
        """The longest clip that is scored whole."""
        return self.settings.max_seconds

    def score(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> OfClip:
        """Score one clip: a file, or an array with its `sample_rate`.

        `channel`, `track`, `start` and `end` choose the audio, as for `read_audio`.

        Raises:
            AudioError: The clip is silent, too short or too long, or has a talker on each channel.
        """
        return self._score(self._read(audio, sample_rate, channel, track, start, end))

    def score_batch(
        self,
        audios: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> list[OfClip]:
        """Score clips of any lengths and rates, each as `score` would, in the order given.

        An array of two axes is one clip per row. Only a few minutes of audio are held at a time.
        """
        if is_one_clip(audios):
            raise InputError("score_batch takes a list of clips. For one clip, call score.")

        def read(index: int, audio: AudioLike) -> Audio:
            try:
                return self._read(audio, sample_rate, channel, track, start, end)
            except AudioError as error:
                raise AudioError(
                    "Item {index} of the batch: {cause}",
                    index=index,
                    cause=error.message,
                    path=error.path,
                    option=error.option,
                ) from error

        return self._run_in_batches(read(index, audio) for index, audio in enumerate(audios))

    def score_windows(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        window: float = 10.0,
        hop: float | None = None,
        channel: Channel = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Iterator[OfWindow]:
        """Score a recording of any length in constant memory, each window as a clip of its own.

        Windows last `window` seconds and start every `hop` (by default `window`) seconds. The last
        one ends with the recording, so it may be shorter; a remainder too short to score is joined
        to the window before it. A silent window's scores are NaN.
        """
        options = WindowOptions(window=window, hop=hop)
        options.check(self.settings)
        recording = open_audio(
            audio, sample_rate, channel=channel, track=track, start=start, end=end
        )
        return map(self.score_window, windows_of(recording, options, self.settings))

    def live(
        self,
        sample_rate: int,
        *,
        window: float = 10.0,
        hop: float | None = None,
        channel: Channel = None,
    ) -> LiveScorer[OfWindow]:
        """Start a stream. What its `push` and `close` return adds up to `score_windows`' result."""
        options = WindowOptions(window=window, hop=hop)
        options.check(self.settings)
        audio = LiveAudio(sample_rate, channel)
        cutter = WindowCutter(options, self.settings, audio.sample_rate, audio.name)
        return LiveScorer(audio, cutter, self.score_window)

    def score_clip(self, clip: Audio) -> OfClip:
        """The step of `score`, for a clip that has been read."""
        return self._score(self._checked(self._within_limit(clip)))

    def score_window(self, window: Window) -> OfWindow:
        """The step of `score_windows` and `live`, for a window that has been cut."""
        prepared = self._prepare(window.clip)
        if is_silent(window.clip):
            scores = dict.fromkeys(self.outputs, math.nan)
        else:
            scores = vars(self._score(prepared))
        return self.window_scores(**scores, start=window.start, end=window.end)

    def predict(self, clips: Iterable[Audio]) -> list[OfClip]:
        """What the original gives for decoded clips, whatever they hold: silence is scored too."""
        return self._run_in_batches(self._prepare(self._within_limit(clip)) for clip in clips)

    def predict_one(self, clip: Audio) -> OfClip:
        """The same for one clip, which a corpus run batches with those of other inputs."""
        return self._score(self._prepare(self._within_limit(clip)))

    def offer(self) -> Offer:
        return scoring_offer(self.score, self.settings)

    def observe(self, probe: Probe) -> Observation:
        """Answer a probe as the conversion's `Reference` does, so that the two can be compared."""
        if probe.call not in ("score", "score_batch"):
            raise BundleError(f"A quality model has no probe call {probe.call!r}. Export again.")
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        arrays = audio if probe.call == "score_batch" else [audio]
        with collect_warnings():  # Some probes are silent on purpose.
            results = self.predict(read_audio(array, rate) for array in arrays)
        table = [[getattr(scores, name) for name in self.outputs] for scores in results]
        return {"scores": np.array(table)}

    @staticmethod
    def resample(samples: Samples, source: int, target: int) -> Samples:
        """As the original does, since scores depend on the resampler. Most use librosa's."""
        return resample(samples, source, target)

    def _read(
        self,
        audio: AudioLike,
        sample_rate: int | None,
        channel: Channel,
        track: int | None,
        start: float | None,
        end: float | None,
    ) -> Audio:
        clip = read_audio(
            audio,
            sample_rate,
            channel=channel,
            track=track,
            start=start,
            end=end,
            max_seconds=self.max_seconds,
            hint=TOO_LONG,
        )
        return self._checked(clip)

    def _checked(self, clip: Audio) -> Audio:
        prepared = self._prepare(clip)
        if is_silent(clip):
            raise AudioError(
                "{path} is digital silence, which has no quality. Check the step that produced it.",
                path=clip.name,
            )
        return prepared

    def _within_limit(self, clip: Audio) -> Audio:
        if clip.duration > self.max_seconds:
            raise AudioError(
                "{path} lasts {seconds:,.2f} s, over the limit of {limit:g} s. Score it in pieces.",
                path=clip.name,
                seconds=clip.duration,
                limit=self.max_seconds,
            )
        return clip

    def _prepare(self, clip: Audio) -> Audio:
        """Check the clip's rate and length, and resample it for a model trained at one rate."""
        rate = clip.sample_rate
        shortest = self.settings.fewest_samples(rate, clip.name)
        if len(clip.samples) < shortest:
            raise AudioError(
                "{path} is too short: {samples:,} samples ({seconds:.3f} s), where {model} needs "
                "{needed:,} ({needed_seconds:.2f} s). Give it a longer clip.",
                path=clip.name,
                samples=len(clip.samples),
                seconds=clip.duration,
                model=self.bundle.manifest.name,
                needed=shortest,
                needed_seconds=shortest / rate,
            )
        target = self.settings.resample_to
        if target is None:
            return clip
        return Audio(self.resample(clip.samples, rate, target), target, clip.name)

    def _score(self, clip: Audio) -> OfClip:
        return together(self._run, clip, clip.duration, self.batching, clip.sample_rate)

    def _run(self, clips: Sequence[Audio], sample_rate: int) -> list[OfClip]:
        """One call of the graph, on prepared clips of one rate."""
        waveform, lengths = padded([clip.samples for clip in clips])
        constants = self.settings.graph_constants(sample_rate)
        table = self.graph().run(waveform=waveform, lengths=lengths, **constants)["scores"]

        results = []
        for row, clip in zip(table, clips, strict=True):
            if not np.isfinite(row).all():
                raise AudioError(
                    "{path} gave NaN or infinity as a score. It peaks at {peak:.3g}; check that "
                    "its full scale is 1.",
                    path=clip.name,
                    peak=float(np.abs(clip.samples).max()),
                )
            by_name = dict(zip(self.outputs, row.tolist(), strict=True))
            results.append(self.clip_scores(**by_name))
        return results

    def _run_in_batches(self, clips: Iterable[Audio]) -> list[OfClip]:
        results: dict[int, OfClip] = {}
        for batch in batches(clips):
            alike = list(batch.values())
            results.update(zip(batch, self._run(alike, alike[0].sample_rate), strict=True))
        return [results[index] for index in range(len(results))]
