"""Self-attention over padded batches, in plain operators."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

__all__ = ["SelfAttention", "padding_bias"]


def padding_bias(lengths: Tensor, steps: int) -> Tensor:
    """`[B, steps]`: zero within each length, minus infinity past it. Add it before a softmax."""
    return torch.where(torch.arange(steps) < lengths[:, None], 0.0, -math.inf)


class SelfAttention(nn.Module):
    """`nn.MultiheadAttention(x, x, x)`, batch first, with the same parameter names.

    PyTorch's own module exports with guards against empty rows, which cost two more copies of the
    attention matrix: the one tensor that grows with the square of the length.
    """

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        if size % heads:
            raise ValueError(f"{heads} heads do not divide a size of {size}.")
        self.heads = heads
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * size, size)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * size))
        self.out_proj = nn.Linear(size, size)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """`[B, T, size]` and its `padding_bias` `[B, T]` -> `[B, T, size]`."""
        projected = nn.functional.linear(x, self.in_proj_weight, self.in_proj_bias)
        # Three of [B, heads, T, size / heads]
        query, key, value = (
            torch.unflatten(part, 2, (self.heads, -1)).transpose(1, 2)
            for part in projected.chunk(3, dim=2)
        )
        query = query / math.sqrt(query.shape[3])
        logits = query @ key.mT + bias[:, None, None]  # [B, heads, T, T]
        attended = logits.softmax(3) @ value
        heads_joined = attended.transpose(1, 2).flatten(2)  # [B, T, size]
        output: Tensor = self.out_proj(heads_joined)
        return output
