"""Distill-MOS's one graph: its inputs, its output and their axes."""

import torch

from speechzoo_models.distill_mos.fast import FastDistillMos
from speechzoo_models.distill_mos.model import SAMPLE_RATE, DistillMosModel
from speechzoo_models.graph import GraphSpec, Input, Network, Output

__all__ = ["DistillMosNetwork"]


class DistillMosNetwork(DistillMosModel, Network):
    """The model as a recipe builds it.

    Args:
        fast: Whether the exported graph has the rewrite of `fast.py`.
    """

    def __init__(self, *, fast: bool = True) -> None:
        super().__init__()
        self.fast = fast

    def graphs(self) -> list[GraphSpec]:
        waveform = Input(
            "waveform",
            torch.zeros(2, SAMPLE_RATE),
            ("batch", "samples"),
            "mono at 16 kHz, from torchaudio's resampler; any level; padding may hold anything",
        )
        example = torch.tensor([SAMPLE_RATE] * 2)
        lengths = Input("lengths", example, ("batch",), "samples in each clip")
        scores = Output("scores", ("batch", 1), "mos; 1 to 5, higher is better; NaN for no samples")
        module = FastDistillMos(self).eval() if self.fast else self
        metadata = {"sample_rate": str(SAMPLE_RATE)}
        return [GraphSpec("model", module, (waveform, lengths), (scores,), metadata)]
