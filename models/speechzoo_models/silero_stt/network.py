"""Silero STT: a waveform to the probability of each label in every frame.

Origin: https://github.com/snakers4/silero-models, which has TorchScript files and no source.
Weights: CC BY-NC-SA 4.0, Silero Team. The converter reads the list of layers from each file.

Departures from the original:

- The STFT is two matrix products, and batch normalisation is folded into the convolutions.
- Frames that a later stride would drop are not computed.
- The original lets a batch's padding into its averages and its attention, so a clip's text
  depends on its neighbours. Here `lengths` makes each item what the original gives for it alone.
- The zeros that Silero's own loader appends to a short clip are appended inside the graph.
- A second graph, Silero VAD, comes along to cut long recordings at pauses.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.layers import STFT
from speechzoo_models.layers.layout import channels_last
from speechzoo_models.silero_stt.layers import Description, Stack, length_mask, masked_mean
from speechzoo_models.silero_vad import SileroVad

_METADATA = {"sample_rate": "16000"}
_WAVEFORM = "Mono audio at 16 kHz, from -1 to 1."
_PROBABILITIES = "Each frame's probabilities, in the order of the metadata's labels."


class Normaliser(nn.Module):
    """Compresses a magnitude spectrum, and subtracts one smoothed mean level from each clip."""

    GAIN = 2.0**20
    smoothing: Tensor

    def __init__(self, taps: int) -> None:
        super().__init__()
        self.register_buffer("smoothing", torch.zeros(taps))

    def forward(self, magnitude: Tensor, frames: Tensor, mask: Tensor) -> Tensor:
        """`[batch, bins, frames]`, frame counts and their mask -> `[batch, bins, 1, frames]`."""
        x = (magnitude * self.GAIN + 1).log()
        margin, last = len(self.smoothing) // 2, frames[:, None] - 1
        index = torch.arange(-margin, x.shape[2] + margin).abs()
        mirrored = x.mean(1).gather(1, (last - (last - index).abs()).clamp(min=0))
        level = functional.conv1d(mirrored.unsqueeze(1), self.smoothing[None, None])
        return (x - masked_mean(level, mask)[:, :, None]).unsqueeze(2)


class SileroStt(Network):
    """The reimplementation, for files made of the known blocks."""

    def __init__(
        self,
        fft_size: int,
        hop: int,
        window_size: int,
        smoothing_taps: int,
        min_samples: int,
        layers: Sequence[Description],
        labels: Sequence[str],
        vad: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.min_samples, self.labels = min_samples, list(labels)
        self.stft = STFT(fft_size, hop, window_size)
        self.normaliser = Normaliser(smoothing_taps)
        self.layers = Stack(layers)
        self.vad = SileroVad(**vad)

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[batch, samples]`, `[batch]` -> `[batch, frames, labels]` and each item's frames."""
        waveform = waveform.where(torch.arange(waveform.shape[1]) < lengths[:, None], 0.0)
        waveform, lengths = _extend(waveform, self.min_samples), lengths.clamp(self.min_samples)
        return self.recognise(
            self.stft.magnitude(waveform, lengths), self.stft.frame_count(lengths)
        )

    def recognise(self, magnitude: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """`forward` from the spectrum on: `[batch, bins, frames]`, and each item's frames."""
        mask = length_mask(frames, magnitude.shape[2])
        logits, mask = self.layers(self.normaliser(magnitude, frames, mask), mask)
        probabilities = channels_last(logits).softmax(3) * mask.mT
        return probabilities.flatten(1, 2), mask.sum((1, 2, 3)).long()

    def graphs(self) -> list[GraphSpec]:
        samples = 2 * self.min_samples + 123
        inputs = (
            Input("waveform", torch.zeros(2, samples), ("batch", "samples"), _WAVEFORM),
            Input("lengths", torch.tensor([samples, 999]), ("batch",), "Samples in each item."),
        )
        outputs = (
            Output("probabilities", ("batch", "frames", len(self.labels)), _PROBABILITIES),
            Output("frame_lengths", ("batch",), "Frames in each item; later ones hold zeros."),
        )
        main = GraphSpec("model", self, inputs, outputs, _metadata(self.labels))
        return [main, self.vad.graph("vad")]


class ReplayedStt(Network):
    """Any other file, around a module that replays it. It takes one clip at a time."""

    def __init__(
        self,
        replay: nn.Module,
        min_samples: int,
        needs_softmax: bool,
        labels: Sequence[str],
        vad: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.min_samples, self.needs_softmax, self.labels = min_samples, needs_softmax, list(labels)
        self.replay = replay
        self.vad = SileroVad(**vad)

    def forward(self, waveform: Tensor) -> Tensor:
        """`[1, samples]` -> `[1, frames, labels]`."""
        result = self.replay(_extend(waveform, self.min_samples))
        scores: Tensor = result if isinstance(result, Tensor) else result[0]
        return scores.softmax(2) if self.needs_softmax else scores

    def graphs(self) -> list[GraphSpec]:
        example = torch.zeros(1, 2 * self.min_samples + 123)
        inputs = (Input("waveform", example, (1, "samples"), _WAVEFORM),)
        outputs = (Output("probabilities", (1, "frames", len(self.labels)), _PROBABILITIES),)
        main = GraphSpec("model", self, inputs, outputs, _metadata(self.labels))
        return [main, self.vad.graph("vad")]


def _extend(waveform: Tensor, min_samples: int) -> Tensor:
    samples = waveform.shape[1]
    return functional.pad(waveform, (0, torch.sym_max(samples, min_samples) - samples))


def _metadata(labels: Sequence[str]) -> dict[str, str]:
    return {**_METADATA, "labels": json.dumps(labels)}
