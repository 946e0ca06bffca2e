"""The whole network, from waveform to scores."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import map_windows
from speechzoo_models.nisqa.fast import fast_bands, fast_framewise
from speechzoo_models.nisqa.framewise import build_framewise
from speechzoo_models.nisqa.pooling import Head
from speechzoo_models.nisqa.spectrogram import LogMelSpectrogram
from speechzoo_models.nisqa.time_dependency import build_time_dependency

__all__ = ["Nisqa"]

_SEGMENTS_PER_CHUNK = 32


class Nisqa(Network):
    """Any single-ended NISQA.

    Args:
        spectrogram: The arguments of `LogMelSpectrogram`.
        segment_frames: Frames in a segment.
        segment_hop: Frames from one segment to the next.
        framewise: A `kind` for `build_framewise`, and its options.
        time_dependency: Up to two stages, each a `kind` for `build_time_dependency` and options.
        pooling: The arguments of each `Head`.
        outputs: A name for each head.
        fast: Whether the exported graph is `accelerated`.
    """

    def __init__(
        self,
        spectrogram: Mapping[str, Any],
        segment_frames: int,
        segment_hop: int,
        framewise: Mapping[str, Any],
        time_dependency: Sequence[Mapping[str, Any]],
        pooling: Mapping[str, Any],
        outputs: Sequence[str],
        fast: bool = True,
    ) -> None:
        super().__init__()
        self.segment_frames, self.segment_hop = segment_frames, segment_hop
        self.outputs, self.fast = tuple(outputs), fast
        self.spectrogram = LogMelSpectrogram(**spectrogram)
        self.framewise = build_framewise(self.spectrogram.n_mels * segment_frames, **framewise)
        size = self.framewise.output_size
        self.time_dependency = nn.ModuleList()
        for options in time_dependency:
            stage = build_time_dependency(size, **options)
            self.time_dependency.append(stage)
            size = stage.output_size
        self.heads = nn.ModuleList(Head(size, **pooling) for _ in outputs)

    def forward(self, waveform: Tensor, lengths: Tensor, sample_rate: Tensor) -> Tensor:
        """`[B, samples]`, `[B]`, `[]` -> `[B, outputs]`."""
        decibels, frames = self.spectrogram(waveform, lengths, sample_rate)
        batch, stride, _ = decibels.shape
        segments = (frames - self.segment_frames).clamp(min=0) // self.segment_hop + 1
        steps = run_time_size(segments.amax(0))

        starts = torch.arange(batch)[:, None] * stride + torch.arange(steps) * self.segment_hop
        rows, width = decibels.flatten(0, 1), self.segment_frames
        x = map_windows(self.framewise, rows, starts.flatten(), width, _SEGMENTS_PER_CHUNK)
        x = x.reshape(batch, steps, self.framewise.output_size)
        for stage in self.time_dependency:
            x = stage(x, segments)
        scores = torch.cat([head(x, segments) for head in self.heads], dim=1)
        return torch.where(frames[:, None] < self.segment_frames, math.nan, scores)

    def accelerated(self) -> Nisqa:
        """A copy that computes the same scores sooner, from transformed copies of the weights."""
        twin = copy.deepcopy(self).eval()
        size = (self.spectrogram.n_mels, self.segment_frames)
        twin.spectrogram.bands = fast_bands(twin.spectrogram.bands)
        twin.framewise = fast_framewise(twin.framewise, size, _SEGMENTS_PER_CHUNK)
        return twin.eval()

    def graphs(self) -> list[GraphSpec]:
        hop, window = self.spectrogram.seconds.tolist()
        rate = int(self.spectrogram.n_fft / window / 2)
        samples = int(rate * (hop * (self.segment_frames + 2 * self.segment_hop) + window))
        inputs = (
            Input(
                "waveform",
                torch.zeros(2, samples),
                ("batch", "samples"),
                "mono, full scale 1, not resampled or normalised; padding may hold anything",
            ),
            Input("lengths", torch.tensor([samples] * 2), ("batch",), "samples in each clip"),
            Input(
                "sample_rate",
                torch.tensor(rate),
                (),
                f"in hertz, the same for all clips, at most {self.spectrogram.n_fft / window:.0f}",
            ),
        )
        scores = Output(
            "scores",
            ("batch", len(self.outputs)),
            f"{', '.join(self.outputs)}; nominally 1 to 5, higher is better; "
            f"NaN for a clip under {(self.segment_frames - 1) * hop:g} s or too high a rate",
        )
        return [GraphSpec("model", self.accelerated() if self.fast else self, inputs, (scores,))]
