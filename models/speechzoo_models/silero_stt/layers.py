"""The few kinds of layer that both of Silero's block families reduce to.

Every layer maps `[batch, channels, frames]` and a mask `[batch, 1, frames]` to another such pair.
The mask is 1 on an item's own frames and 0 on padding, which may hold anything finite: whatever
looks across frames applies the mask first.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Masked = tuple[Tensor, Tensor]
Description = Mapping[str, Any]
"""`kind`, which is a key of `KINDS`, and the arguments of that layer."""


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """`[batch]` -> `[batch, 1, frames]`."""
    return (torch.arange(frames) < lengths[:, None, None]).float()


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """The mean over each item's own frames: `[batch, channels, 1]`."""
    return x @ (mask / mask.sum(2, keepdim=True)).transpose(1, 2)


class Conv(nn.Module):
    """A zero-padded convolution. Batch normalisation is folded into it during conversion."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        padding: int = 0,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.stride, self.padding, self.dilation, self.groups = stride, padding, dilation, groups
        self.reach = dilation * (kernel - 1)
        self.weight = nn.Parameter(torch.zeros(outputs, inputs // groups, kernel))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        if self.reach or self.padding:
            x = x * mask
        # With a height of one, because onnxruntime's fast kernels are all two-dimensional.
        x = functional.conv2d(
            x.unsqueeze(2),
            self.weight.unsqueeze(2),
            self.bias,
            (1, self.stride),
            (0, self.padding),
            (1, self.dilation),
            self.groups,
        ).squeeze(2)
        if self.stride > 1 or self.reach != 2 * self.padding:
            starts = mask.sum((1, 2)) + (2 * self.padding - self.reach)
            mask = length_mask(starts / self.stride, x.shape[2])
        return x, mask


class Relu(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        return x.relu(), mask


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from the clip's mean."""

    def __init__(self, channels: int, reduced: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(channels, reduced)
        self.expand = nn.Linear(reduced, channels)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        hidden = self.reduce(masked_mean(x, mask).squeeze(2))
        return x * self.expand(hidden * hidden.sigmoid()).sigmoid().unsqueeze(2), mask


class Residual(nn.Module):
    """The sum of two paths. An empty shortcut passes the input on."""

    def __init__(self, body: Sequence[Description], shortcut: Sequence[Description] = ()) -> None:
        super().__init__()
        self.body = Stack(body)
        self.shortcut = Stack(shortcut)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        y, next_mask = self.body(x, mask)
        return y + self.shortcut(x, mask)[0], next_mask


class Transformer(nn.Module):
    """A post-norm encoder layer without positions. The attention scale is folded into `query`."""

    def __init__(
        self, width: int, heads: int, feed_forward: int, epsilon: float, projected: bool
    ) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.out_proj = nn.Linear(width, width) if projected else nn.Identity()
        self.norm1, self.norm2 = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        self.linear1, self.linear2 = nn.Linear(width, feed_forward), nn.Linear(feed_forward, width)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        x = x.transpose(1, 2)  # [batch, frames, width]
        query, key, value = (
            part(x).unflatten(2, (self.heads, -1)) for part in (self.query, self.key, self.value)
        )
        scores = query.transpose(1, 2) @ key.permute(0, 2, 3, 1)  # [batch, heads, frames, frames]
        weights = (scores + (mask.unsqueeze(1) - 1) * 1e30).softmax(3)
        attended = (weights @ value.transpose(1, 2)).transpose(1, 2).flatten(2)
        x = self.norm1(x + self.out_proj(attended))
        x = self.norm2(x + self.linear2(self.linear1(x).relu()))
        return x.transpose(1, 2), mask


class Stack(nn.ModuleList):
    """Layers in sequence, built from their descriptions."""

    def __init__(self, layers: Sequence[Description]) -> None:
        super().__init__(
            KINDS[layer["kind"]](**{key: layer[key] for key in layer if key != "kind"})
            for layer in layers
        )

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        for layer in self:
            x, mask = layer(x, mask)
        return x, mask


KINDS: dict[str, Callable[..., nn.Module]] = {
    "conv": Conv,
    "relu": Relu,
    "squeeze_excite": SqueezeExcite,
    "residual": Residual,
    "transformer": Transformer,
}
