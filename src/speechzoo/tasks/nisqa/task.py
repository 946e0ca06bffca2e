"""Speech quality scores from NISQA, for clips, batches, long recordings and live audio."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np

from speechzoo.audio import Audio, AudioLike, AudioStream, open_audio, read_audio, resample
from speechzoo.audio.live import LiveAudio
from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.notices import collect_warnings
from speechzoo.probes import Observation, Probe
from speechzoo.tasks.base import Task
from speechzoo.tasks.nisqa.live import LiveNisqa
from speechzoo.tasks.nisqa.options import WindowOptions
from speechzoo.tasks.nisqa.scores import Scores, WindowScores
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo.tasks.nisqa.tensorflow import scoring_offer
from speechzoo.tasks.nisqa.windows import Window, WindowCutter
from speechzoo.tasks.offers import Offer

_HELD_SECONDS = 120.0  # of audio that `score_batch` decodes ahead, to sort by length
_BATCH_SECONDS = 20.0  # in one run of the graph, padding included; more gains nothing
_MAX_PADDING_SECONDS = 0.25  # on one clip; beyond this, a run of its own is cheaper
_BLOCK_SAMPLES = 1 << 18  # that `score_windows` decodes at a time


class Nisqa(Task):
    """Analyses audio as it is: at its own rate, untrimmed and at its own level."""

    settings: NisqaSettings

    @property
    def outputs(self) -> tuple[str, ...]:
        """The fields of `Scores` that this model fills."""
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
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Scores:
        """Score one clip: a file, or an array with its `sample_rate`.

        Channels are averaged unless `channel` picks one, counting from 0. `start` and `end` pick a
        stretch, in seconds.
        """
        clip = self._read(audio, sample_rate, channel, start, end)
        [scores] = self._run([clip])
        return scores

    def score_batch(
        self,
        audios: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> list[Scores]:
        """Score clips of any lengths and rates, each as `score` would, in the order given.

        An array of two axes is one clip per row. Only a few minutes of audio are held at a time.
        """
        if _is_one_clip(audios):
            raise InputError("score_batch takes a list of clips. For one clip, call score.")
        results: list[Scores] = []
        held: list[Audio] = []
        seconds = 0.0
        for index, audio in enumerate(audios):
            try:
                clip = self._read(audio, sample_rate, channel, start, end)
            except AudioError as error:
                raise AudioError(f"Item {index} of the batch: {error}") from error
            held.append(clip)
            seconds += clip.duration
            if seconds >= _HELD_SECONDS:
                results += self._run_in_batches(held)
                held, seconds = [], 0.0
        return results + self._run_in_batches(held)

    def score_windows(
        self,
        audio: AudioLike,
        sample_rate: int | None = None,
        *,
        window: float = 10.0,
        hop: float | None = None,
        channel: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Iterator[WindowScores]:
        """Score a recording of any length in constant memory, each window as a clip of its own.

        Windows last `window` seconds and start every `hop` (by default `window`) seconds. The last
        one ends with the recording, so it may be shorter; a remainder too short to score is joined
        to the window before it.
        """
        options = WindowOptions(window=window, hop=hop)
        options.check(self.settings)
        recording = open_audio(audio, sample_rate, channel=channel, start=start, end=end)
        return self._score_windows(recording, options)

    def live(
        self,
        sample_rate: int,
        *,
        window: float = 10.0,
        hop: float | None = None,
        channel: int | None = None,
    ) -> LiveNisqa:
        """Start a stream. What its `push` and `close` return adds up to `score_windows`' result."""
        options = WindowOptions(window=window, hop=hop)
        options.check(self.settings)
        audio = LiveAudio(sample_rate, channel)
        cutter = WindowCutter(options, self.settings, audio.sample_rate, audio.name)
        return LiveNisqa(audio, cutter, self._score_window)

    def offer(self) -> Offer:
        return scoring_offer(self.score, self.outputs, self.settings)

    def observe(self, probe: Probe) -> Observation:
        """Answer a probe as the conversion's `Reference` does, so that the two can be compared."""
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        with collect_warnings():  # Some probes are silent on purpose.
            match probe.call:
                case "score":
                    results = [self.score(audio, rate)]
                case "score_batch":
                    results = self.score_batch(audio, rate)
                case _:
                    raise BundleError(f"NISQA has no probe call {probe.call!r}. Export again.")
        table = [[getattr(scores, name) for name in self.outputs] for scores in results]
        return {"scores": np.array(table)}

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)

    def _read(
        self,
        audio: AudioLike,
        sample_rate: int | None,
        channel: int | None,
        start: float | None,
        end: float | None,
    ) -> Audio:
        clip = read_audio(
            audio,
            sample_rate,
            channel=channel,
            start=start,
            end=end,
            max_seconds=self.max_seconds,
            hint="Score it in pieces, with `window` (score_windows in Python).",
        )
        return self._prepare(clip)

    def _prepare(self, clip: Audio) -> Audio:
        """Check the clip's rate and length, and resample it for a model trained at one rate."""
        rate = clip.sample_rate
        shortest = self.settings.fewest_samples(rate, clip.name)
        if len(clip.samples) < shortest:
            raise AudioError(
                f"{clip.name} is too short: {len(clip.samples):,} samples ({clip.duration:.3f} s), "
                f"where NISQA needs {shortest:,} ({shortest / rate:.2f} s). Give it a longer clip."
            )
        target = self.settings.resample_to
        if target is None:
            return clip
        return Audio(resample(clip.samples, rate, target), target, clip.name)

    def _run(self, clips: Sequence[Audio]) -> list[Scores]:
        """One call of the graph, on clips of one rate."""
        lengths = np.array([len(clip.samples) for clip in clips], np.int64)
        if len(clips) == 1:
            waveform = clips[0].samples[None]
        else:
            waveform = np.zeros((len(clips), lengths.max()), np.float32)
            for row, clip in zip(waveform, clips, strict=True):
                row[: len(clip.samples)] = clip.samples
        rate = np.int64(clips[0].sample_rate)
        outputs = self.graph().run(waveform=waveform, lengths=lengths, sample_rate=rate)

        results = []
        for row, clip in zip(outputs["scores"], clips, strict=True):
            if not np.isfinite(row).all():
                raise AudioError(
                    f"{clip.name} gave NaN or infinity as a score. It peaks at "
                    f"{np.abs(clip.samples).max():.3g}; check that its full scale is 1."
                )
            by_name = dict(zip(self.outputs, row.tolist(), strict=True))
            results.append(Scores(**by_name))
        return results

    def _run_in_batches(self, clips: Sequence[Audio]) -> list[Scores]:
        results: dict[int, Scores] = {}
        for indices in _batches(clips):
            scores = self._run([clips[index] for index in indices])
            results.update(zip(indices, scores, strict=True))
        return [results[index] for index in range(len(clips))]

    def _score_windows(
        self, recording: AbstractContextManager[AudioStream], options: WindowOptions
    ) -> Iterator[WindowScores]:
        with recording as stream:
            rate = stream.sample_rate
            cutter = WindowCutter(options, self.settings, rate, stream.name, stream.start)
            for block in stream.blocks(_BLOCK_SAMPLES):
                yield from map(self._score_window, cutter.push(block))
            yield from map(self._score_window, cutter.close())

    def _score_window(self, window: Window) -> WindowScores:
        [scores] = self._run([self._prepare(window.clip)])
        return WindowScores(**vars(scores), start=window.start, end=window.end)


def _is_one_clip(audios: object) -> bool:
    """Whether a single clip was given where several belong. Most kinds of clip are iterable too."""
    if isinstance(audios, str | bytes | os.PathLike | Mapping) or hasattr(audios, "read"):
        return True
    is_array_of_samples = getattr(audios, "ndim", None) in (0, 1)
    return is_array_of_samples or not isinstance(audios, Iterable)


def _batches(clips: Sequence[Audio]) -> Iterator[list[int]]:
    """Indices of clips that are worth running together: one rate, and much the same length."""
    order = sorted(range(len(clips)), key=lambda i: (clips[i].sample_rate, clips[i].duration))
    batch: list[int] = []
    for index in order:
        if batch and not _can_join(clips[index], clips[batch[0]], len(batch)):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _can_join(clip: Audio, shortest: Audio, batch_size: int) -> bool:
    return (
        clip.sample_rate == shortest.sample_rate
        and clip.duration - shortest.duration <= _MAX_PADDING_SECONDS
        and clip.duration * (batch_size + 1) <= _BATCH_SECONDS
    )
