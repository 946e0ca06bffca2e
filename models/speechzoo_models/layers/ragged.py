"""A loop over the windows of a batch whose clips have different numbers of them.

It visits only the windows that exist, one at a time, so padding costs nothing and memory does not
grow with a clip's length. It exports as one ONNX `Scan`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import scan

__all__ = ["LoopConv2d", "Parts", "add_bias_in_loop", "map_rows", "mean_by_clip", "parts_of"]

_EPSILON = 2**-20  # of a batch norm that changes nothing: 1 - 2**-20 is exact in float32


class Parts(NamedTuple):
    """The N parts of all clips, in order."""

    clip: Tensor  # [N], the clip that each belongs to
    number: Tensor  # [N], its place in that clip, from 0


def parts_of(counts: Tensor) -> Parts:
    """From the number of parts in each clip, `[B]`, all of them positive."""
    clips = torch.arange(counts.shape[0])
    ends = torch.where(clips <= clips[:, None], counts, 0).sum(1)  # the running total
    positions = torch.arange(run_time_size(counts.sum(0)))
    clip = (positions[:, None] >= ends).long().sum(1)
    return Parts(clip, positions - (ends - counts).index_select(0, clip))


def mean_by_clip(values: Tensor, clip: Tensor, batch: int) -> Tensor:
    """`[N, C]` -> `[batch, C]`. Rows whose `clip` is -1 count for none."""
    belongs = (clip == torch.arange(batch)[:, None])[:, :, None]  # [batch, N, 1]
    return torch.where(belongs, values, 0.0).sum(1) / belongs.float().sum(1)


def map_rows(method: Callable[..., Tensor], table: Tensor, *shared: Tensor) -> Tensor:
    """`stack([method(row, *shared) for row in table])`, for a method of a module."""
    if torch.compiler.is_exporting():
        return scan(_Method(method), table, shared)
    return torch.stack([method(row, *shared) for row in table])


class _Method(nn.Module):
    """A method as the module that `scan` needs, with its owner's weights."""

    def __init__(self, method: Any) -> None:
        super().__init__()
        self.owner, self.forward = method.__self__, method


class LoopConv2d(nn.Conv2d):
    """`nn.Conv2d` for use in a loop. A call may choose another padding."""

    bias: Tensor

    def forward(self, input: Tensor, padding: tuple[int, int] | None = None) -> Tensor:
        x = functional.conv2d(input, self.weight, None, self.stride, padding or self.padding)
        return add_bias_in_loop(x, self.bias)


def add_bias_in_loop(convolved: Tensor, bias: Tensor) -> Tensor:
    """onnxruntime keeps its fast kernel for convolutions whose weights lie inside the loop.

    So a batch norm adds the bias: onnxruntime folds it into the weights, which brings them in.
    """
    ones = torch.ones(len(bias))
    return functional.batch_norm(convolved, 0 * ones, ones - _EPSILON, ones, bias, eps=_EPSILON)
