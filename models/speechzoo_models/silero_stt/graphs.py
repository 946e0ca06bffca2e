"""The graphs of a Silero STT bundle: the recogniser, and Silero VAD to find the speech."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.layers import STFT
from speechzoo_models.silero_stt.fast import stride_early
from speechzoo_models.silero_stt.model import Recogniser, extend_with_zeros
from speechzoo_models.silero_stt.specs import LayerSpec
from speechzoo_models.silero_vad.graphs import SileroVad

_WAVEFORM = "Mono audio at 16 kHz, from -1 to 1."
_PROBABILITIES = "Each frame's probabilities, in the order of the metadata's labels."
_EXAMPLE_SAMPLES = 25723  # over the minimum, and no multiple of a hop


class SileroStt(Network):
    """The reimplementation, for files made of the known blocks. `layers` may be JSON."""

    def __init__(
        self,
        fft_size: int,
        hop: int,
        window_size: int,
        smoothing_taps: int,
        min_samples: int,
        layers: Sequence[LayerSpec | Mapping[str, object]],
        labels: Sequence[str],
        vad: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.labels = list(labels)
        specs = stride_early(msgspec.convert(layers, list[LayerSpec]))
        stft = STFT(fft_size, hop, window_size)
        self.recogniser = Recogniser(stft, smoothing_taps, min_samples, specs)
        self.vad = SileroVad(**vad)

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[batch, samples]`, `[batch]` -> `[batch, frames, labels]` and each item's frames."""
        probabilities, frames = self.recogniser(waveform, lengths)
        return probabilities, frames

    def graphs(self) -> list[GraphSpec]:
        waveform, lengths = torch.zeros(2, _EXAMPLE_SAMPLES), torch.tensor([_EXAMPLE_SAMPLES, 999])
        inputs = (
            Input("waveform", waveform, ("batch", "samples"), _WAVEFORM),
            Input("lengths", lengths, ("batch",), "Samples in each item."),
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
        self.min_samples = min_samples
        self.needs_softmax = needs_softmax
        self.labels = list(labels)
        self.replay = replay
        self.vad = SileroVad(**vad)

    def forward(self, waveform: Tensor) -> Tensor:
        """`[1, samples]` -> `[1, frames, labels]`."""
        result = self.replay(extend_with_zeros(waveform, self.min_samples))
        scores: Tensor = result if isinstance(result, Tensor) else result[0]
        return scores.softmax(2) if self.needs_softmax else scores

    def graphs(self) -> list[GraphSpec]:
        inputs = (Input("waveform", torch.zeros(1, _EXAMPLE_SAMPLES), (1, "samples"), _WAVEFORM),)
        outputs = (Output("probabilities", (1, "frames", len(self.labels)), _PROBABILITIES),)
        main = GraphSpec("model", self, inputs, outputs, _metadata(self.labels))
        return [main, self.vad.graph("vad")]


def _metadata(labels: Sequence[str]) -> dict[str, str]:
    return {"sample_rate": "16000", "labels": json.dumps(labels)}
