"""DNSMOS's one graph: its inputs, its output and their axes."""

import torch

from speechzoo_models.dnsmos.fast import FastDnsmos
from speechzoo_models.dnsmos.model import OUTPUTS, SAMPLE_RATE, DnsmosModel
from speechzoo_models.graph import GraphSpec, Input, Network, Output

__all__ = ["DnsmosNetwork"]


class DnsmosNetwork(DnsmosModel, Network):
    """The model as a recipe builds it.

    Args:
        original_windows: Whether to drop the windows that the original drops.
        fast: Whether the exported graph has the rewrite of `fast.py`.
    """

    def __init__(self, *, original_windows: bool = False, fast: bool = True) -> None:
        super().__init__(original_windows)
        self.fast = fast

    def graphs(self) -> list[GraphSpec]:
        samples = 5 * SAMPLE_RATE
        waveform = Input(
            "waveform",
            torch.zeros(2, samples),
            ("batch", "samples"),
            "mono at 16 kHz, full scale 1, not normalised; padding may hold anything",
        )
        lengths = Input("lengths", torch.tensor([samples] * 2), ("batch",), "samples in each clip")
        scores = Output(
            "scores",
            ("batch", len(OUTPUTS)),
            f"{', '.join(OUTPUTS)}; nominally 1 to 5, higher is better; NaN for an empty clip",
        )
        module = FastDnsmos(self).eval() if self.fast else self
        metadata = {"sample_rate": str(SAMPLE_RATE)}
        return [GraphSpec("model", module, (waveform, lengths), (scores,), metadata)]
