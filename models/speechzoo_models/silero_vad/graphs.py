"""Silero VAD's graphs, one for each sample rate: their inputs, outputs and axes."""

import msgspec
import torch

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.silero_vad.fast import accelerate
from speechzoo_models.silero_vad.model import VadConfig, VadModel

__all__ = ["SileroVad"]


class SileroVad(Network):
    """The networks as a recipe builds them.

    Args:
        narrowband: The fields of the 8 kHz network's `VadConfig`, or None to leave it out.
        hyperparameters: Those of the 16 kHz network.
    """

    def __init__(self, *, narrowband: object = None, **hyperparameters: object) -> None:
        super().__init__()
        self.wideband = VadModel(msgspec.convert(hyperparameters, VadConfig))
        self.narrowband = None
        if narrowband is not None:
            self.narrowband = VadModel(msgspec.convert(narrowband, VadConfig))

    def graphs(self) -> list[GraphSpec]:
        if self.narrowband is None:
            return [self.graph("model")]
        return [self.graph("model"), _graph("model_8k", self.narrowband, 8_000)]

    def graph(self, name: str) -> GraphSpec:
        """The 16 kHz graph, under any name, so that another family's bundle can carry it."""
        return _graph(name, self.wideband, 16_000)


def _graph(name: str, model: VadModel, sample_rate: int) -> GraphSpec:
    size, state_size = model.config.frame_samples, model.config.state_size
    samples = 5 * size + 100
    inputs = (
        Input(
            "waveform",
            torch.zeros(3, samples),
            ("batch", "samples"),
            f"Mono audio at {sample_rate // 1000} kHz, from -1 to 1.",
        ),
        Input(
            "lengths",
            torch.tensor([samples, samples - size, size]),
            ("batch",),
            "Samples in each item, at least 1. A last, partial frame is filled with zeros.",
        ),
        Input(
            "state",
            torch.zeros(3, state_size),
            ("batch", state_size),
            f"{state_size} zeros at the start of a recording, else the last next_state.",
        ),
    )
    outputs = (
        Output(
            "probabilities",
            ("batch", "frames"),
            f"Probability of speech in each frame of {size} samples; 0 past an item's length.",
        ),
        Output(
            "next_state",
            ("batch", state_size),
            f"The state to continue with, if the length was a multiple of {size}.",
        ),
    )
    return GraphSpec(name, accelerate(model), inputs, outputs, {"sample_rate": str(sample_rate)})
