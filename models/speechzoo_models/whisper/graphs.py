"""The graphs of a Whisper bundle: the encoder, the decoder, and Silero VAD to find the speech."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from speechzoo_models.graph import Axes, GraphSpec, Input, Network, Output
from speechzoo_models.silero_vad.graphs import SileroVad
from speechzoo_models.whisper.config import SAMPLE_RATE, Config
from speechzoo_models.whisper.fast import speed_up
from speechzoo_models.whisper.int8 import quantize
from speechzoo_models.whisper.model import Memory, TextDecoder, Whisper


class WhisperNetwork(Whisper, Network):
    """The model with its fast layers.

    Args:
        config: The fields of `Config`, as a recipe holds them.
        vad: The sizes of the VAD.
    """

    def __init__(self, config: dict[str, Any], vad: Mapping[str, Any]) -> None:
        super().__init__(Config(**config))
        speed_up(self)
        self.vad = SileroVad(**vad)

    def use_int8(self) -> None:
        quantize(self)

    def graphs(self) -> Sequence[GraphSpec]:
        return [self._encoder_graph(), self._decoder_graph(), self.vad.graph("vad")]

    def _encoder_graph(self) -> GraphSpec:
        most = self.config.window_samples
        inputs = [
            Input(
                "waveform",
                torch.zeros(2, most // 3),
                ("batch", "samples"),
                f"Mono audio at {SAMPLE_RATE} Hz with a full scale of 1, of up to {most} samples",
            ),
            Input(
                "lengths",
                torch.tensor([most // 3, 1]),
                ("batch",),
                "Each item's samples. What follows them has no effect",
            ),
        ]
        memories = self._memory_axes("audio", self.config.max_source_positions)
        outputs = [Output(name, axes, "For the decoder") for name, axes in memories.items()]
        metadata = {"sample_rate": str(SAMPLE_RATE)}
        return GraphSpec("encoder", _Listening(self), inputs, outputs, metadata)

    def _decoder_graph(self) -> GraphSpec:
        sizes = {"batch": 2, "tokens": 3, "past_tokens": 5, "frames": 7}

        def memories(kind: str, steps: str, doc: str) -> Iterable[Input]:
            for name, axes in self._memory_axes(kind, steps).items():
                shape = [sizes[axis] if isinstance(axis, str) else axis for axis in axes]
                yield Input(name, torch.zeros(shape), axes, doc)

        tokens = torch.zeros(sizes["batch"], sizes["tokens"], dtype=torch.int64)
        inputs = [
            Input("tokens", tokens, ("batch", "tokens"), "Those that follow the past ones"),
            *memories("audio", "frames", "From the encoder"),
            *memories("past", "past_tokens", "The last call's present; at first, of no tokens"),
            Input(
                "wanted",
                torch.arange(4),
                ("wanted_tokens",),
                "The tokens whose logits must be exact even if unlikely: none, some or all",
            ),
        ]
        present = self._memory_axes("present", "all_tokens")
        outputs = [
            Output(
                "logits",
                ("batch", self.config.vocab_size),
                "Of the token that comes next: exact for the likeliest and the wanted, else rough",
            ),
            Output(
                "alignment",
                ("batch", len(self.config.alignment_heads), "tokens", "frames"),
                "The alignment heads' scores before their softmax, in frames of 20 ms",
            ),
            *(Output(name, axes, "The next call's past") for name, axes in present.items()),
        ]
        return GraphSpec("decoder", _Writing(self.decoder), inputs, outputs)

    def _memory_axes(self, kind: str, steps: str | int) -> dict[str, Axes]:
        """A tensor for each layer's keys and one for its values, so that no call copies them."""
        heads = self.config.decoder_attention_heads
        size = self.config.d_model // heads
        axes: dict[str, Axes] = {}
        for layer in range(self.config.decoder_layers):
            axes[f"{kind}_keys_{layer}"] = ("batch", heads, size, steps)
            axes[f"{kind}_values_{layer}"] = ("batch", heads, steps, size)
        return axes


class _Listening(nn.Module):
    def __init__(self, model: Whisper) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        return _flattened(self.model.listen(waveform, lengths))


class _Writing(nn.Module):
    def __init__(self, decoder: TextDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, tokens: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        *halves, wanted = tensors
        memories = list(map(Memory, halves[::2], halves[1::2]))
        layers = len(self.decoder.layers)
        audio, past = memories[:layers], memories[layers:]
        logits, alignment, present = self.decoder(tokens, audio, past, wanted)
        return logits, alignment, *_flattened(present)


def _flattened(memories: Iterable[Memory]) -> tuple[Tensor, ...]:
    return tuple(tensor for memory in memories for tensor in memory)
