"""The graphs of a wav2vec2 bundle: the recogniser, and Silero VAD to find the speech."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.silero_vad.graphs import SileroVad
from speechzoo_models.wav2vec2.config import Config
from speechzoo_models.wav2vec2.fast import speed_up
from speechzoo_models.wav2vec2.int8 import quantize
from speechzoo_models.wav2vec2.model import Wav2Vec2ForCtc


class Wav2Vec2(Wav2Vec2ForCtc, Network):
    """The model with its fast layers.

    Args:
        config: The fields of `Config`, as a recipe holds them.
        spellings: What each label writes, for someone who has only the graph.
        vad: The sizes of the VAD.
    """

    def __init__(
        self, config: dict[str, Any], spellings: Sequence[str], vad: Mapping[str, Any]
    ) -> None:
        super().__init__(Config(**config))
        self.spellings = list(spellings)
        speed_up(self)
        self.vad = SileroVad(**vad)

    def use_int8(self) -> None:
        quantize(self)

    def graphs(self) -> Sequence[GraphSpec]:
        rate, frame = self.config.sampling_rate, self.config.frame_samples
        samples = frame + 10 * self.config.hop_samples
        inputs = [
            Input(
                "waveform",
                torch.zeros(2, samples),
                ("batch", "samples"),
                f"Mono audio at {rate} Hz with a full scale of 1, of {frame} samples or more",
            ),
            Input(
                "lengths",
                torch.tensor([samples, frame]),
                ("batch",),
                "Each item's samples. What follows them has no effect",
            ),
        ]
        outputs = [
            Output(
                "probabilities",
                ("batch", "frames", self.config.vocab_size),
                "Of each label in each frame; zero past an item's frames",
            ),
            Output("frame_lengths", ("batch",), "Each item's frames"),
        ]
        metadata = {
            "sample_rate": str(rate),
            "hop_samples": str(self.config.hop_samples),
            "spellings": json.dumps(self.spellings, ensure_ascii=False),
            "decoding": "Take each frame's best label, merge repeats, and join their spellings",
        }
        return [GraphSpec("model", self, inputs, outputs, metadata), self.vad.graph("vad")]
