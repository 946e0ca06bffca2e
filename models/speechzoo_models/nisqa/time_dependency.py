"""The second stage: the segments' vectors see one another.

Every module maps `[B, T, input_size]` and lengths `[B]` to `[B, T, output_size]`.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from speechzoo_models.layers.attention import SelfAttention, padding_bias
from speechzoo_models.layers.lstm import LSTM

__all__ = ["build_time_dependency"]


class Transformer(nn.Module):
    """A projection and a stack of post-norm encoder layers (the original's `self_att`).

    Args:
        positions: Rows in the table of position vectors, which bounds the length. 0 for no table.
    """

    def __init__(
        self, input_size: int, size: int, heads: int, layers: int, hidden_size: int, positions: int
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(input_size, size)
        self.norm1 = nn.LayerNorm(size)
        self.positions = nn.Embedding(positions, size) if positions else None
        self.layers = nn.ModuleList(EncoderLayer(size, heads, hidden_size) for _ in range(layers))
        self.output_size = size

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, input_size]`, `[B]` -> `[B, T, size]`."""
        hidden: Tensor = self.norm1(self.linear(x))
        if self.positions is not None:
            hidden = hidden + self.positions(torch.arange(x.shape[1]))
        bias = padding_bias(lengths, x.shape[1])
        for layer in self.layers:
            hidden = layer(hidden, bias)
        return hidden


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network; each is added to its input and normalised."""

    def __init__(self, size: int, heads: int, hidden_size: int) -> None:
        super().__init__()
        self.self_attn = SelfAttention(size, heads)
        self.norm1 = nn.LayerNorm(size)
        self.linear1 = nn.Linear(size, hidden_size)
        self.linear2 = nn.Linear(hidden_size, size)
        self.norm2 = nn.LayerNorm(size)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """`[B, T, size]`, `[B, T]` -> `[B, T, size]`."""
        x = self.norm1(x + self.self_attn(x, bias))
        output: Tensor = self.norm2(x + self.linear2(self.linear1(x).relu()))
        return output


class Recurrent(nn.Module):
    """An LSTM whose backward pass starts at each clip's own end."""

    def __init__(self, input_size: int, size: int, layers: int, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = LSTM(input_size, size, layers, bidirectional)
        self.output_size = self.lstm.output_size

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, input_size]`, `[B]` -> `[B, T, directions * size]`."""
        output: Tensor = self.lstm(x, lengths)[0]
        return output


def build_time_dependency(input_size: int, kind: str, **options: Any) -> Transformer | Recurrent:
    """The stage called `kind`, for vectors of `input_size` values."""
    match kind:
        case "transformer":
            return Transformer(input_size, **options)
        case "lstm":
            return Recurrent(input_size, **options)
    raise ValueError(f"The time dependency must be transformer or lstm, not {kind!r}.")
