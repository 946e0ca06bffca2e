"""The four parts that model/snr.yaml names: network, converter, reference and probes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from snr_original import SAMPLE_RATE, SnrEstimator, speech
from torch import Tensor, nn

from speechzoo.probes import Observation, Probe
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torch_files import read_torch_file
from speechzoo_models import GraphSpec, Input, Network, Output
from speechzoo_models.layers import STFT


class SnrNetwork(Network):
    """The original, with speechzoo's real-valued STFT in place of the complex ``torch.stft``."""

    def __init__(self, n_fft: int, channels: int) -> None:
        super().__init__()
        self.stft = STFT(n_fft)
        self.conv = nn.Conv1d(n_fft // 2 + 1, channels, 3, padding=1)
        self.out = nn.Linear(channels, 1)

    def forward(self, waveform: Tensor) -> Tensor:
        """``[batch, samples]`` -> ``[batch]``."""
        level = (self.stft.magnitude(waveform) + 1e-3).log()
        level = level - level.mean((1, 2), keepdim=True)
        return 10 * self.out(self.conv(level).relu().mean(2)).squeeze(1)

    def graphs(self) -> list[GraphSpec]:
        waveform = Input("waveform", torch.zeros(2, 4000), ("batch", "samples"), "Mono, -1 to 1.")
        snr = Output("snr", ("batch",), "Signal-to-noise ratio in dB.")
        return [GraphSpec("model", self, [waveform], [snr], {"sample_rate": str(SAMPLE_RATE)})]


def convert(sources: Sources) -> Conversion:
    """Every tensor must match a rule. The sizes fill the recipe's ``???``."""
    path = sources.original()
    state = remap(
        read_torch_file(path), [Rename("window", "stft.window"), Rename(r"(conv|out)\..*")]
    )
    sizes = {"n_fft": len(state["stft.window"]), "channels": len(state["conv.bias"])}
    return Conversion(original=path, hyperparameters=sizes, state_dict=state)


class Reference:
    """The untouched original, which is the judge. It shares no code with the network."""

    packages = ("torch",)

    def __init__(self, original: Path) -> None:
        state = torch.load(original, weights_only=True)
        self.model = SnrEstimator(len(state["window"]), len(state["conv.bias"])).eval()
        self.model.load_state_dict(state)

    def observe(self, probe: Probe) -> Observation:
        with torch.no_grad():
            return {"snr": self.model(torch.tensor(probe.inputs["waveform"])).numpy()}


def probes(settings: Mapping[str, Any]) -> list[Probe]:
    """Real input, in shapes other than the traced one."""
    samples = speech().numpy()[SAMPLE_RATE:]
    shapes = {"one_second": (1, SAMPLE_RATE), "batch": (3, 2501), "short": (1, 300)}
    return [
        Probe(name, "run", {"waveform": samples[: batch * length].reshape(batch, length)})
        for name, (batch, length) in shapes.items()
    ]
