"""NISQA's one graph: its inputs, its output and their axes."""

import msgspec
import torch

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.nisqa.config import NisqaConfig
from speechzoo_models.nisqa.fast import accelerate
from speechzoo_models.nisqa.model import NisqaModel

__all__ = ["NisqaNetwork"]


class NisqaNetwork(NisqaModel, Network):
    """The model as a recipe builds it.

    Args:
        fast: Whether the exported graph has the rewrites of `fast.py`.
        hyperparameters: The fields of `NisqaConfig`, as JSON values.
    """

    def __init__(self, *, fast: bool = True, **hyperparameters: object) -> None:
        super().__init__(msgspec.convert(hyperparameters, NisqaConfig))
        self.fast = fast

    def graphs(self) -> list[GraphSpec]:
        config, spectrogram = self.config, self.config.spectrogram
        highest_rate = spectrogram.n_fft / spectrogram.window_seconds
        shortest_seconds = (config.segment_frames - 1) * spectrogram.hop_seconds

        # The traced example: two clips of three segments, since an axis of length one would be
        # fixed at that. Its samples and its rate leave no trace in the graph.
        rate = int(highest_rate / 2)
        frames = config.segment_frames + 2 * config.segment_hop
        samples = int(rate * (frames * spectrogram.hop_seconds + spectrogram.window_seconds))

        waveform = Input(
            "waveform",
            torch.zeros(2, samples),
            ("batch", "samples"),
            "mono, full scale 1, not resampled or normalised; padding may hold anything",
        )
        lengths = Input("lengths", torch.tensor([samples] * 2), ("batch",), "samples in each clip")
        sample_rate = Input(
            "sample_rate",
            torch.tensor(rate),
            (),
            f"in hertz, the same for all clips, at most {highest_rate:.0f}",
        )
        scores = Output(
            "scores",
            ("batch", len(config.outputs)),
            f"{', '.join(config.outputs)}; nominally 1 to 5, higher is better; "
            f"NaN for a clip under {shortest_seconds:g} s or too high a rate",
        )
        module = accelerate(self) if self.fast else self
        inputs = (waveform, lengths, sample_rate)
        return [GraphSpec("model", module, inputs, outputs=(scores,))]
