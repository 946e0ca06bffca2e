"""The operators that do not export, as layers of ours that do.

Each is built from, and called with, its node's arguments by name.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from speechzoo_conversion.torchscript.errors import UnsupportedError
from speechzoo_conversion.torchscript.program import Slots
from speechzoo_models.layers import LSTM, STFT


@dataclass(frozen=True)
class Spectrum:
    """The complex result of `stft`, in two parts, because ONNX has no complex arithmetic."""

    real: Tensor
    imaginary: Tensor

    def magnitude(self) -> Tensor:
        return (self.real * self.real + self.imaginary * self.imaginary).sqrt()

    def as_real(self) -> Tensor:
        return torch.stack([self.real, self.imaginary], -1)


class Stft(nn.Module):
    """One `aten::stft` node, whose input the TorchScript before it has padded already."""

    def __init__(self, arguments: Slots) -> None:
        super().__init__()
        if arguments["onesided"] is False or arguments.get("center"):
            raise UnsupportedError("it calls aten::stft two-sided, or lets the operator pad")
        size, window = arguments["n_fft"], arguments["window"]
        if window is None:
            window = torch.ones(arguments["win_length"] or size)
        if arguments["normalized"]:
            window = window / math.sqrt(size)
        self.stft = STFT(size, arguments["hop_length"], window=window, padding="valid")

    def forward(self, arguments: Slots) -> Spectrum | Tensor:
        spectrum = Spectrum(*self.stft(arguments["self"]))
        return spectrum if arguments["return_complex"] else spectrum.as_real()


class Lstm(nn.Module):
    """One `aten::lstm` node, which the exporter would unroll to the length of the example."""

    def __init__(self, arguments: Slots) -> None:
        super().__init__()
        hidden, cell = arguments["hx"]
        is_packed, is_projected = "input" not in arguments, hidden.shape != cell.shape
        if is_packed or is_projected or not arguments["has_biases"]:
            raise UnsupportedError("it calls aten::lstm packed, projected or without biases")
        self.lstm = LSTM(
            input_size=arguments["input"].shape[2],
            hidden_size=hidden.shape[2],
            num_layers=arguments["num_layers"],
            bidirectional=arguments["bidirectional"],
        )
        names = self.lstm.state_dict().keys()
        self.lstm.load_state_dict(dict(zip(names, arguments["params"], strict=True)))

    def forward(self, arguments: Slots) -> tuple[Tensor, Tensor, Tensor]:
        time_axis = 1 if arguments["batch_first"] else 0
        batch_first = arguments["input"].transpose(time_axis, 1)
        output, (hidden, cell) = self.lstm(batch_first, None, arguments["hx"])
        return output.transpose(time_axis, 1), hidden, cell


LAYERS: dict[str, Callable[[Slots], nn.Module]] = {"aten::stft": Stft, "aten::lstm": Lstm}
