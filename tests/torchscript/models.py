"""Whole speech models around the blocks of `constructs`, which share no class with our own."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tests.torchscript.constructs import WIDTH

LABELS = ["_", "a", "b", "c", "2", " "]
BINS = 33


class ComplexSpectrum(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.stft(x, 64, 160, window=torch.hann_window(64), return_complex=True).abs()


class PairsOfReals(nn.Module):
    """Pre-emphasis in place, and a short, normalised window."""

    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hamming_window(48))

    def forward(self, x: Tensor) -> Tensor:
        x[:, 1:] = x[:, 1:] - 0.97 * x[:, :-1]
        spectrum = torch.stft(x, 64, 160, 48, self.window, False, "reflect", True, None, True)
        return torch.view_as_real(spectrum).pow(2).sum(-1).sqrt()


class ReshapedSpectrum(nn.Module):
    """As torchaudio does it, with the batch axes folded and restored while it is complex."""

    def forward(self, x: Tensor) -> Tensor:
        shape = x.size()
        spectrum = torch.stft(x.reshape(-1, shape[-1]), 64, 160, return_complex=True)
        return (spectrum.reshape(shape[:-1] + spectrum.shape[-2:]) / 8).abs()


class LearnedFilters(nn.Module):
    def __init__(self):
        super().__init__()
        self.filters = nn.Conv1d(1, BINS, 64, 160)

    def forward(self, x: Tensor) -> Tensor:
        return self.filters(x[:, None]).abs()


class Probabilities(nn.Module):
    def __init__(self, front_end, blocks):
        super().__init__()
        self.labels = LABELS
        self.front_end = front_end()
        self.stem = nn.Conv1d(BINS, WIDTH, 5, 4, 2)
        self.blocks = nn.Sequential(*(block() for block in blocks))
        self.head = nn.Linear(WIDTH, len(LABELS))

    def logits(self, x: Tensor) -> Tensor:
        features = torch.log1p(100 * self.front_end(x))
        x = self.blocks(self.stem(features - features.mean()))
        return self.head(x.transpose(1, 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(x).softmax(2)


class DefaultArguments(Probabilities):
    def forward(
        self, x: Tensor, mask: Tensor | None = None, temperature: float = 0.5, kind: str = "log"
    ) -> Tensor:
        if mask is not None:
            x = x * mask
        logits = self.logits(x) / temperature
        return logits.log_softmax(2) if kind == "log" else -logits


class LogitsAndMore(Probabilities):
    def forward(self, x: Tensor) -> tuple[Tensor, int, dict[str, Tensor]]:
        return self.logits(x), x.size(1), {"input": x}


class Result(NamedTuple):
    probabilities: Tensor
    energy: Tensor


class NamedResult(Probabilities):
    @torch.jit.export
    def reset(self) -> None:
        self.labels = ["_"]

    def forward(self, x: Tensor) -> Result:
        return Result(self.logits(x).softmax(2), x.square().sum(1))


FRONT_ENDS = [ComplexSpectrum, PairsOfReals, ReshapedSpectrum, LearnedFilters]
INTERFACES = [Probabilities, DefaultArguments, LogitsAndMore, NamedResult]


def speech_model(blocks, front_end=ComplexSpectrum, interface=Probabilities):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return interface(front_end, blocks).eval()
