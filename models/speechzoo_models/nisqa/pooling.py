"""The last stage: a clip's vectors, whatever their number, to one score."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from speechzoo_models.layers.attention import padding_bias

__all__ = ["Head"]


class Head(nn.Module):
    """Pooling over each clip's own segments, then a linear layer.

    Args:
        kind: attention, mean, max, last, or ends (for a bidirectional LSTM).
        hidden_size: For attention, the hidden layer of the network that weighs the segments.
    """

    def __init__(self, input_size: int, kind: str, hidden_size: int | None = None) -> None:
        super().__init__()
        self.pool: Callable[[Tensor, Tensor], Tensor]
        if kind == "attention":
            self.pool = AttentionPool(input_size, hidden_size)
        elif kind in _FIXED_POOLS:
            self.pool = _FIXED_POOLS[kind]
        else:
            raise ValueError(f"Pooling must be attention, {', '.join(_FIXED_POOLS)}, not {kind!r}.")
        self.linear = nn.Linear(input_size, 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, C]`, `[B]` -> `[B, 1]`."""
        score: Tensor = self.linear(self.pool(x, lengths))
        return score


class AttentionPool(nn.Module):
    """A weighted mean, with weights that a small network reads from the vectors themselves."""

    def __init__(self, input_size: int, hidden_size: int | None) -> None:
        super().__init__()
        self.hidden = None if hidden_size is None else nn.Linear(input_size, hidden_size)
        self.score = nn.Linear(hidden_size or input_size, 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, C]`, `[B]` -> `[B, C]`."""
        scores: Tensor = self.score(x if self.hidden is None else self.hidden(x).relu())
        weights = (scores.squeeze(2) + padding_bias(lengths, x.shape[1])).softmax(1)
        return (weights[:, None] @ x).squeeze(1)


def _fill_padding(x: Tensor, lengths: Tensor, value: float) -> Tensor:
    return torch.where(torch.arange(x.shape[1])[:, None] < lengths[:, None, None], x, value)


def _mean(x: Tensor, lengths: Tensor) -> Tensor:
    return _fill_padding(x, lengths, 0.0).sum(1) / lengths[:, None]


def _max(x: Tensor, lengths: Tensor) -> Tensor:
    return _fill_padding(x, lengths, -math.inf).amax(1)


def _last(x: Tensor, lengths: Tensor) -> Tensor:
    return x.flatten(0, 1).index_select(0, torch.arange(x.shape[0]) * x.shape[1] + lengths - 1)


def _ends(x: Tensor, lengths: Tensor) -> Tensor:
    """The forward half of the features where it ends, and the backward half where that ends."""
    half = x.shape[2] // 2
    return torch.cat([_last(x, lengths)[:, :half], x[:, 0, half:]], dim=1)


_FIXED_POOLS = {"mean": _mean, "max": _max, "last": _last, "ends": _ends}
