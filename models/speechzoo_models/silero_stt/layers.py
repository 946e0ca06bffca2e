"""The few kinds of layer that both of Silero's block families reduce to.

Every layer maps `[batch, channels, 1, frames]` and a mask `[batch, 1, 1, frames]` to another such
pair. The mask is 1 on an item's own frames and 0 on padding, which may hold anything finite:
whatever looks across frames applies the mask first.

These are images of height one, because onnxruntime's fastest kernels are its 2-D convolutions. It
keeps neighbouring ones in their own layout, and merges biases, ReLUs and transposes into them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.layout import channels_first, channels_last

Masked = tuple[Tensor, Tensor]
Description = Mapping[str, Any]
"""`kind`, which is a key of `KINDS`, and the arguments of that layer."""

_CHANNEL_STEP = 4  # the fast kernels want a multiple of this, which a spectrum's bins are not


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """`[batch]` -> `[batch, 1, 1, frames]`."""
    return (torch.arange(frames) < lengths[:, None, None, None]).float()


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """The mean over each item's own frames: `[batch, channels]`."""
    weights = mask / mask.sum(3, keepdim=True)
    return (x.flatten(2) @ weights.flatten(2).mT).flatten(1)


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
        weight = self.weight.unsqueeze(2)
        if self.groups == 1 and (spare := -weight.shape[1] % _CHANNEL_STEP):
            x, weight = (functional.pad(each, (0, 0, 0, 0, 0, spare)) for each in (x, weight))
        stride, padding, dilation = (1, self.stride), (0, self.padding), (1, self.dilation)
        x = functional.conv2d(x, weight, self.bias, stride, padding, dilation, self.groups)
        if self.stride > 1 or self.reach != 2 * self.padding:
            starts = mask.sum((1, 2, 3)) + (2 * self.padding - self.reach)
            mask = length_mask(starts / self.stride, x.shape[3])
        return x, mask


class Relu(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        return x.relu(), mask


class EveryNth(nn.Module):
    """Keeps the frames that a convolution of this stride would be centred on."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        # Unlike a slice, pooling stays in the convolutions' layout.
        x = functional.max_pool2d(x, 1, (1, self.stride))
        return x, length_mask(mask.sum((1, 2, 3)) / self.stride, x.shape[3])


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from the clip's mean."""

    def __init__(self, channels: int, reduced: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(channels, reduced)
        self.expand = nn.Linear(reduced, channels)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        hidden = self.reduce(masked_mean(x, mask))
        return x * self.expand(hidden * hidden.sigmoid()).sigmoid()[:, :, None, None], mask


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
        self.out_proj = nn.Linear(width, width) if projected else None
        self.norm1, self.norm2 = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        self.linear1, self.linear2 = nn.Linear(width, feed_forward), nn.Linear(feed_forward, width)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        query, key, value = (  # each [batch, heads, width / heads, frames]
            _apply(part, x).flatten(2).unflatten(1, (self.heads, -1))
            for part in (self.query, self.key, self.value)
        )
        # One more row of each puts the mask into the product, and spares a pass over the scores.
        row = mask.expand(-1, self.heads, -1, -1)
        query = torch.cat([query, torch.ones_like(row)], 2)
        key = torch.cat([key, (row - 1) * 1e30], 2)
        weights = (query.mT @ key).softmax(3)  # [batch, heads, frames, frames]
        attended = (value @ weights.mT).flatten(1, 2).unsqueeze(2)
        if self.out_proj is not None:
            attended = _apply(self.out_proj, attended)
        x = self.norm1(channels_last(x) + channels_last(attended))
        update = _apply(self.linear2, _apply(self.linear1, channels_first(x)).relu())
        return channels_first(self.norm2(x + channels_last(update))), mask


def _apply(linear: nn.Linear, x: Tensor) -> Tensor:
    """`linear` on the channels of every frame."""
    return functional.conv2d(x, linear.weight[:, :, None, None], linear.bias)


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
    "every_nth": EveryNth,
    "squeeze_excite": SqueezeExcite,
    "residual": Residual,
    "transformer": Transformer,
}
