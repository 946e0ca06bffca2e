"""The stages that the original's trainer offers in place of those in `model.py`.

NISQA-TTS has `Recurrent`, and `FixedPooling` of its two ends. No released model has the others.
"""

import math

import torch
from torch import Tensor, nn

from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.nisqa.config import FeedForwardConfig, FlattenConfig, LstmConfig, PoolingKind

__all__ = ["FeedForward", "FixedPooling", "Flatten", "Recurrent"]


class FeedForward(nn.Module):
    """A framewise model of four linear layers (the original's `dff`)."""

    def __init__(self, segment_size: int, config: FeedForwardConfig) -> None:
        super().__init__()
        self.output_size = size = config.output_size
        self.bn1 = nn.BatchNorm2d(1)
        self.lin1 = nn.Linear(segment_size, size)
        self.bn2 = nn.BatchNorm1d(size)
        self.lin2 = nn.Linear(size, size)
        self.bn3 = nn.BatchNorm1d(size)
        self.lin3 = nn.Linear(size, size)
        self.bn4 = nn.BatchNorm1d(size)
        self.lin4 = nn.Linear(size, size)
        self.bn5 = nn.BatchNorm1d(size)

    def forward(self, segments: Tensor) -> Tensor:
        """`[N, frames, mels]` -> `[N, output_size]`."""
        x: Tensor = self.bn1(segments.mT[:, None]).flatten(1)
        x = self.bn2(self.lin1(x)).relu()
        x = self.bn3(self.lin2(x)).relu()
        x = self.bn4(self.lin3(x)).relu()
        features: Tensor = self.bn5(self.lin4(x)).relu()
        return features


class Flatten(nn.Module):
    """No framewise model: the normalised segment, perhaps projected (the original's `skip`)."""

    def __init__(self, segment_size: int, config: FlattenConfig) -> None:
        super().__init__()
        self.output_size = size = config.output_size or segment_size
        self.bn = nn.BatchNorm2d(1)
        self.linear = nn.Linear(segment_size, size) if config.output_size else nn.Identity()

    def forward(self, segments: Tensor) -> Tensor:
        """`[N, frames, mels]` -> `[N, output_size]`."""
        normalised = self.bn(segments.mT[:, None])
        features: Tensor = self.linear(normalised.flatten(1))
        return features


class Recurrent(nn.Module):
    """Time dependency by an LSTM, whose backward pass starts at each clip's own end."""

    def __init__(self, input_size: int, config: LstmConfig) -> None:
        super().__init__()
        self.lstm = LSTM(input_size, config.size, config.layers, config.bidirectional)
        self.output_size = self.lstm.output_size

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, input_size]`, `[B]` -> `[B, T, output_size]`."""
        output: Tensor = self.lstm(x, lengths)[0]
        return output


class FixedPooling(nn.Module):
    """A score from the mean, the maximum, the last or the two ends of a clip's own segments."""

    def __init__(self, input_size: int, kind: PoolingKind) -> None:
        super().__init__()
        self.pool = {"mean": _mean, "max": _max, "last": _last, "ends": _ends}[kind]
        self.output = nn.Linear(input_size, 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, C]`, `[B]` -> `[B, 1]`."""
        score: Tensor = self.output(self.pool(x, lengths))
        return score


def _mean(x: Tensor, lengths: Tensor) -> Tensor:
    return _fill_padding(x, lengths, 0.0).sum(1) / lengths[:, None]


def _max(x: Tensor, lengths: Tensor) -> Tensor:
    return _fill_padding(x, lengths, -math.inf).amax(1)


def _last(x: Tensor, lengths: Tensor) -> Tensor:
    batch, steps, _ = x.shape
    clip_starts = torch.arange(batch) * steps
    return x.flatten(0, 1).index_select(0, clip_starts + lengths - 1)


def _ends(x: Tensor, lengths: Tensor) -> Tensor:
    """Where each direction of a bidirectional LSTM finishes: the last step, and the first."""
    half = x.shape[2] // 2
    forwards, backwards = _last(x, lengths)[:, :half], x[:, 0, half:]
    return torch.cat([forwards, backwards], dim=1)


def _fill_padding(x: Tensor, lengths: Tensor, value: float) -> Tensor:
    within_clip = torch.arange(x.shape[1])[:, None] < lengths[:, None, None]
    return torch.where(within_clip, x, value)
