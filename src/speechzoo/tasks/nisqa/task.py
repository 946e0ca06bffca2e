"""Speech quality scores from NISQA, for clips, batches and recordings of any length."""

import itertools
import math
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio import Audio, AudioLike, AudioStream, open_audio, read_audio, resample
from speechzoo.bundle.probes import Observation, Probe
from speechzoo.errors import AudioError, BundleError, InputError
from speechzoo.notices import collect_warnings
from speechzoo.tasks.base import Task

__all__ = ["Nisqa", "Scores", "WindowScores"]

_HELD_SECONDS = 120.0  # of audio that `score_batch` decodes ahead, to sort by length
_BATCH_SECONDS = 20.0  # in one run of the graph, padding included; more gains nothing
_MAX_PADDING = 0.25  # seconds; beyond this, a run of its own is cheaper
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Scores:
    """Higher is better on all five. The scale is nominally 1 to 5, but nothing clamps it.

    `mos` is the overall quality, or the naturalness for `nisqa_tts`. The rest are None for a
    model that does not predict them.
    """

    mos: float
    noisiness: float | None = None
    discontinuity: float | None = None
    coloration: float | None = None
    loudness: float | None = None


@dataclass(frozen=True, kw_only=True)
class WindowScores(Scores):
    """The scores of the audio from `start` to `end`, in seconds."""

    start: float
    end: float


class Nisqa(Task):
    """Analyses audio as it is: at its own rate, untrimmed and at its own level."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The fields of `Scores` that this model fills."""
        return tuple(self.settings["outputs"])

    @property
    def max_seconds(self) -> float:
        """The longest clip that is scored whole."""
        return float(self.settings["max_seconds"])

    def score(
        self, audio: AudioLike, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Scores:
        """Score one clip: a file, or an array with its `sample_rate`.

        Channels are averaged unless `channel` picks one, counting from 0.
        """
        return self._run([self._read(audio, sample_rate, channel)])[0]

    def score_batch(
        self,
        audios: Iterable[AudioLike],
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
    ) -> list[Scores]:
        """Score clips of any lengths and rates, each as `score` would, in the order given.

        An array of two axes is one clip per row. Only a few minutes of audio are held at a time.
        """
        one_clip = isinstance(audios, str | bytes | os.PathLike) or hasattr(audios, "read")
        if one_clip or not isinstance(audios, Iterable) or getattr(audios, "ndim", 2) < 2:
            raise InputError("score_batch takes a list of clips. For one clip, call score.")
        results: list[Scores] = []
        held: list[Audio] = []
        seconds = 0.0
        for index, audio in enumerate(audios):
            try:
                held.append(self._read(audio, sample_rate, channel))
            except AudioError as error:
                raise AudioError(f"Item {index} of the batch: {error}") from error
            seconds += held[-1].duration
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
    ) -> Iterator[WindowScores]:
        """Score a recording of any length in constant memory, each window as a clip of its own.

        Windows last `window` seconds and start every `hop` (by default `window`) seconds. The last
        one ends with the recording, so it may be shorter; a remainder too short to score is joined
        to the window before it.
        """
        hop = window if hop is None else hop
        for name, value in (("window", window), ("hop", hop)):
            if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a positive number of seconds, not {value!r}.")
        if window > self.max_seconds:
            raise InputError(
                f"window={window:g} is over this model's limit of {self.max_seconds:g} s. "
                "Choose a shorter one; 10 s suits NISQA."
            )
        return self._score_windows(audio, sample_rate, channel, float(window), float(hop))

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        with collect_warnings():
            match probe.call:
                case "score":
                    results = [self.score(audio, rate)]
                case "score_batch":
                    results = self.score_batch(audio, rate)
                case _:
                    raise BundleError(f"NISQA has no probe call {probe.call!r}. Export again.")
        return {"scores": np.array([[getattr(r, name) for name in self.outputs] for r in results])}

    @staticmethod
    def tune_session(options: Any, graph: str) -> None:
        # The fused operator is several times slower than the two that it replaces.
        key = "optimization.disable_specified_optimizers"
        options.add_session_config_entry(key, "SkipLayerNormFusion")

    def _score_windows(
        self, audio: AudioLike, rate: int | None, channel: int | None, window: float, hop: float
    ) -> Iterator[WindowScores]:
        with open_audio(audio, rate, channel=channel) as stream:
            rate = stream.sample_rate
            shortest, size = self._shortest(rate, stream.name), round(window * rate)
            if size < shortest or hop * rate < 1:
                raise InputError(
                    f"window must be at least {shortest / rate:.3g} s and hop at least one sample, "
                    f"but they are {window:g} and {hop:g}. Both are in seconds."
                )
            for start, samples in _windows(stream, size, hop * rate, shortest):
                [scores] = self._run([self._prepare(Audio(samples, rate, stream.name))])
                end = start + len(samples)
                yield WindowScores(**vars(scores), start=start / rate, end=end / rate)

    def _read(self, audio: AudioLike, sample_rate: int | None, channel: int | None) -> Audio:
        hint = "Score it in pieces with score_windows, or with --window on the command line."
        clip = read_audio(
            audio, sample_rate, channel=channel, max_seconds=self.max_seconds, hint=hint
        )
        return self._prepare(clip)

    def _prepare(self, clip: Audio) -> Audio:
        """Check the clip. Resample it only for a checkpoint that was trained to (`ms_sr`)."""
        rate, target = clip.sample_rate, self.settings["resample_to"]
        if len(clip.samples) < (shortest := self._shortest(rate, clip.name)):
            raise AudioError(
                f"{clip.name} is too short: {len(clip.samples):,} samples ({clip.duration:.3f} s), "
                f"where NISQA needs {shortest:,} ({shortest / rate:.2f} s). Give it a longer clip."
            )
        if target in (None, rate):
            return clip
        return Audio(resample(clip.samples, rate, target), target, clip.name)

    def _shortest(self, rate: int, name: str) -> int:
        """The fewest samples that fill a segment at `rate`, which must suit the FFT."""
        settings = self.settings
        analysed, n_fft = settings["resample_to"] or rate, settings["n_fft"]
        hop, window = (int(analysed * settings[key]) for key in ("hop_seconds", "window_seconds"))
        if window > n_fft or window < 2 or hop < 1:
            low = max(1 / settings["hop_seconds"], 2 / settings["window_seconds"])
            bound = f"at most {n_fft / settings['window_seconds']:,.0f}"
            raise AudioError(
                f"{name} has an unsupported sample rate of {rate:,} Hz: this model takes "
                f"{bound if window > n_fft else f'at least {low:,.0f}'} Hz. Resample it first."
            )
        samples = max((settings["segment_frames"] - 1) * hop + n_fft % 2, window // 2 + 2)
        return int(-(-samples * rate // analysed))

    def _run_in_batches(self, clips: Sequence[Audio]) -> list[Scores]:
        results: dict[int, Scores] = {}
        for batch in _batches(clips):
            results.update(zip(batch, self._run([clips[index] for index in batch]), strict=True))
        return [results[index] for index in range(len(clips))]

    def _run(self, clips: Sequence[Audio]) -> list[Scores]:
        lengths = np.array([len(clip.samples) for clip in clips], np.int64)
        waveform = clips[0].samples[None]
        if len(clips) > 1:
            waveform = np.zeros((len(clips), lengths.max()), np.float32)
            for row, clip in zip(waveform, clips, strict=True):
                row[: len(clip.samples)] = clip.samples
        rate = np.int64(clips[0].sample_rate)
        scores = self.graph().run(waveform=waveform, lengths=lengths, sample_rate=rate)["scores"]
        for row, clip in zip(scores, clips, strict=True):
            if not np.isfinite(row).all():
                raise AudioError(
                    f"{clip.name} gave NaN or infinity as a score. It peaks at "
                    f"{np.abs(clip.samples).max():.3g}; check that its full scale is 1."
                )
        return [Scores(**dict(zip(self.outputs, row, strict=True))) for row in scores.tolist()]


def _batches(clips: Sequence[Audio]) -> Iterator[list[int]]:
    """Indices of clips that are worth running together: one rate, and much the same length."""
    batch: list[int] = []
    for index in sorted(range(len(clips)), key=lambda i: (clips[i].sample_rate, clips[i].duration)):
        clip, first = clips[index], clips[batch[0] if batch else index]
        if batch and (
            clip.sample_rate != first.sample_rate
            or clip.duration - first.duration > _MAX_PADDING
            or clip.duration * (len(batch) + 1) > _BATCH_SECONDS
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _windows(
    stream: AudioStream, size: int, hop: float, shortest: int
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Each window's first sample and its samples. Reads `shortest` samples ahead."""
    blocks = stream.blocks(_BLOCK)
    held, offset = np.empty(0, np.float32), 0  # the samples from `offset` on
    for index in itertools.count():
        start, following = round(index * hop), round((index + 1) * hop)
        while offset + len(held) < start + size + shortest:
            if (block := next(blocks, None)) is None:
                break
            spent = min(start - offset, len(held))
            held, offset = np.concatenate([held[spent:], block]), offset + spent
        rest = held[start - offset :]
        if index and len(rest) < shortest:  # possible only after a gap between windows
            return
        too_little_follows = following <= start + size and start + len(rest) < following + shortest
        if len(rest) <= size or too_little_follows:
            yield start, rest
            return
        yield start, rest[:size]
