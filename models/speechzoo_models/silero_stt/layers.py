"""The few kinds of layer that both of Silero's block families reduce to.

Every layer maps `[batch, channels, 1, frames]` and a mask `[batch, 1, 1, frames]` to another such
pair. The mask is 1 on an item's own frames and 0 on padding, which may hold anything finite:
whatever looks across frames applies the mask first.

These are images of height one, because onnxruntime's fastest kernels are its 2-D convolutions. It
keeps neighbouring ones in their own layout, and merges biases, ReLUs and transposes into them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.silero_stt.specs import (
    ConvSpec,
    EveryNthSpec,
    LayerSpec,
    ReluSpec,
    ResidualSpec,
    SqueezeExciteSpec,
    TransformerSpec,
)

Masked = tuple[Tensor, Tensor]

_CHANNEL_STEP = 4  # the fast kernels want a multiple of this, which a spectrum's bins are not
_MASKED_SCORE = 1e30


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """`[batch]` -> `[batch, 1, 1, frames]`. A fraction of a frame counts as a whole one."""
    return (torch.arange(frames) < lengths[:, None, None, None]).float()


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """The mean over each item's own frames: `[batch, channels]`."""
    weights = mask / mask.sum(3, keepdim=True)
    return (x.flatten(2) @ weights.flatten(2).mT).flatten(1)


class Stack(nn.ModuleList):
    """Layers in sequence."""

    def __init__(self, layers: Sequence[LayerSpec]) -> None:
        super().__init__(_build(spec) for spec in layers)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        for layer in self:
            x, mask = layer(x, mask)
        return x, mask


def _build(spec: LayerSpec) -> nn.Module:
    match spec:
        case ConvSpec():
            return Conv(spec)
        case ReluSpec():
            return Relu()
        case EveryNthSpec():
            return EveryNth(spec)
        case SqueezeExciteSpec():
            return SqueezeExcite(spec)
        case ResidualSpec():
            return Residual(spec)
        case TransformerSpec():
            return Transformer(spec)


class Conv(nn.Module):
    """A zero-padded convolution. Batch normalisation is folded into it during conversion."""

    def __init__(self, spec: ConvSpec) -> None:
        super().__init__()
        self.spec = spec
        inputs_per_group = spec.inputs // spec.groups
        self.weight = nn.Parameter(torch.zeros(spec.outputs, inputs_per_group, spec.kernel))
        self.bias = nn.Parameter(torch.zeros(spec.outputs))

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        spec = self.spec
        if not spec.is_pointwise:
            x = x * mask
        weight = self.weight.unsqueeze(2)
        spare_channels = -spec.inputs % _CHANNEL_STEP
        if spec.groups == 1 and spare_channels:
            x, weight = _add_channels(x, spare_channels), _add_channels(weight, spare_channels)
        x = functional.conv2d(
            x,
            weight,
            self.bias,
            stride=(1, spec.stride),
            padding=(0, spec.padding),
            dilation=(1, spec.dilation),
            groups=spec.groups,
        )
        gained_frames = 2 * spec.padding - spec.dilation * (spec.kernel - 1)
        if spec.stride > 1 or gained_frames:
            kernel_positions = mask.sum((1, 2, 3)) + gained_frames
            mask = length_mask(kernel_positions / spec.stride, x.shape[3])
        return x, mask


def _add_channels(x: Tensor, count: int) -> Tensor:
    return functional.pad(x, (0, 0, 0, 0, 0, count))


class Relu(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        return x.relu(), mask


class EveryNth(nn.Module):
    """Keeps the frames that a convolution of this stride would be centred on."""

    def __init__(self, spec: EveryNthSpec) -> None:
        super().__init__()
        self.stride = spec.stride

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        # Unlike a slice, pooling stays in the convolutions' layout.
        x = functional.max_pool2d(x, 1, (1, self.stride))
        lengths = mask.sum((1, 2, 3))
        return x, length_mask(lengths / self.stride, x.shape[3])


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from the clip's mean."""

    def __init__(self, spec: SqueezeExciteSpec) -> None:
        super().__init__()
        self.reduce = nn.Linear(spec.channels, spec.reduced)
        self.expand = nn.Linear(spec.reduced, spec.channels)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        hidden = self.reduce(masked_mean(x, mask))
        swish = hidden * hidden.sigmoid()
        gate = self.expand(swish).sigmoid()
        return x * gate[:, :, None, None], mask


class Residual(nn.Module):
    """The sum of two paths."""

    def __init__(self, spec: ResidualSpec) -> None:
        super().__init__()
        self.body = Stack(spec.body)
        self.shortcut = Stack(spec.shortcut)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        update, next_mask = self.body(x, mask)
        shortcut, _ = self.shortcut(x, mask)
        return update + shortcut, next_mask


class Transformer(nn.Module):
    """A post-norm encoder layer without positions. The attention scale is folded into `query`."""

    def __init__(self, spec: TransformerSpec) -> None:
        super().__init__()
        self.heads = spec.heads
        self.query = nn.Linear(spec.width, spec.width)
        self.key = nn.Linear(spec.width, spec.width)
        self.value = nn.Linear(spec.width, spec.width)
        self.out_proj = nn.Linear(spec.width, spec.width) if spec.projected else None
        self.norm1 = nn.LayerNorm(spec.width, spec.epsilon)
        self.linear1 = nn.Linear(spec.width, spec.feed_forward)
        self.linear2 = nn.Linear(spec.feed_forward, spec.width)
        self.norm2 = nn.LayerNorm(spec.width, spec.epsilon)

    def forward(self, x: Tensor, mask: Tensor) -> Masked:
        attended = self._attend(x, mask)
        x = self.norm1(channels_last(x) + channels_last(attended))  # [batch, 1, frames, width]
        hidden = _per_frame(self.linear1, channels_first(x)).relu()
        update = _per_frame(self.linear2, hidden)
        x = self.norm2(x + channels_last(update))
        return channels_first(x), mask

    def _attend(self, x: Tensor, mask: Tensor) -> Tensor:
        query = self._split_heads(_per_frame(self.query, x))
        key = self._split_heads(_per_frame(self.key, x))
        value = self._split_heads(_per_frame(self.value, x))
        # One more row of each puts the mask into the product, and spares a pass over the scores.
        mask_row = mask.expand(-1, self.heads, -1, -1)
        query = torch.cat([query, torch.ones_like(mask_row)], 2)
        key = torch.cat([key, (mask_row - 1) * _MASKED_SCORE], 2)
        weights = (query.mT @ key).softmax(3)  # [batch, heads, frames, frames]
        attended = (value @ weights.mT).flatten(1, 2).unsqueeze(2)
        return attended if self.out_proj is None else _per_frame(self.out_proj, attended)

    def _split_heads(self, x: Tensor) -> Tensor:
        """`[batch, width, 1, frames]` -> `[batch, heads, width / heads, frames]`."""
        return torch.unflatten(x.flatten(2), 1, (self.heads, -1))


def _per_frame(linear: nn.Linear, x: Tensor) -> Tensor:
    """`linear` on the channels of every frame."""
    return functional.conv2d(x, linear.weight[:, :, None, None], linear.bias)
