"""The two backbones. Both map features ``[B, 1, T, channels]`` to ``[B, 1, T, dim]``."""

import math

from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.vocos.timeline import Convolution, Timeline

_NORM_EPSILON = 1e-6
_LEAKY_SLOPE = 0.1


class Norm(nn.Module):
    """Layer norm. With ``conditions``, each item picks its own row of scales and shifts."""

    def __init__(self, dim: int, conditions: int | None = None) -> None:
        super().__init__()
        template = nn.LayerNorm(dim if conditions is None else [conditions, dim])
        self.weight, self.bias = template.weight, template.bias

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        """``[B, 1, T, dim]``, ``[B]`` -> ``[B, 1, T, dim]``."""
        shape = self.weight.shape[-1:]
        if self.weight.dim() == 1:
            return functional.layer_norm(x, shape, self.weight, self.bias, _NORM_EPSILON)
        if condition is None:
            raise ValueError("This model needs a bandwidth id.")
        scale = functional.embedding(condition[:, None, None], self.weight)
        shift = functional.embedding(condition[:, None, None], self.bias)
        return functional.layer_norm(x, shape, eps=_NORM_EPSILON) * scale + shift


class ConvNeXtBlock(nn.Module):
    """A depthwise convolution, then a two-layer perceptron on each frame."""

    def __init__(self, dim: int, intermediate_dim: int, conditions: int | None) -> None:
        super().__init__()
        self.dwconv = Convolution(dim, dim, 7, groups=dim)
        self.norm = Norm(dim, conditions)
        self.pwconv1 = nn.Conv2d(dim, intermediate_dim, 1)
        self.pwconv2 = nn.Conv2d(intermediate_dim, dim, 1)

    def forward(self, x: Tensor, timeline: Timeline, condition: Tensor | None) -> Tensor:
        """``[B, 1, T, dim]`` -> ``[B, 1, T, dim]``."""
        branch = self.norm(timeline.convolve(self.dwconv, x), condition)
        update = channels_last(self.pwconv2(_gelu(self.pwconv1(channels_first(branch)))))
        return timeline.align(x, self.dwconv.reach) + update


class ConvNeXtBackbone(nn.Module):
    """The backbone of every published model."""

    def __init__(
        self, channels: int, dim: int, intermediate_dim: int, blocks: int, conditions: int | None
    ) -> None:
        super().__init__()
        self.embed = Convolution(channels, dim, 7)
        self.norm = Norm(dim, conditions)
        self.convnext = nn.ModuleList(
            ConvNeXtBlock(dim, intermediate_dim, conditions) for _ in range(blocks)
        )
        self.final_layer_norm = Norm(dim)

    def forward(self, x: Tensor, timeline: Timeline, condition: Tensor | None) -> Tensor:
        """``[B, 1, T, channels]`` -> ``[B, 1, T, dim]``."""
        x = self.norm(timeline.convolve(self.embed, x), condition)
        for block in self.convnext:
            x = block(x, timeline, condition)
        normalised: Tensor = self.final_layer_norm(x)
        return normalised


class ResidualUnit(nn.Module):
    """A dilated convolution and a plain one, as in HiFi-GAN."""

    def __init__(self, dim: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = Convolution(dim, dim, 3, dilation=dilation)
        self.conv2 = Convolution(dim, dim, 3)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        """``[B, 1, T, dim]`` -> ``[B, 1, T, dim]``."""
        branch = timeline.convolve(self.conv1, functional.leaky_relu(x, _LEAKY_SLOPE))
        branch = timeline.convolve(self.conv2, functional.leaky_relu(branch, _LEAKY_SLOPE))
        return timeline.align(x, self.conv1.reach + self.conv2.reach) + branch


class ResNetBackbone(nn.Module):
    """The paper's ablation: blocks of three residual units, dilated by 1, 3 and 5."""

    def __init__(self, channels: int, dim: int, blocks: int) -> None:
        super().__init__()
        self.embed = Convolution(channels, dim, 3)
        self.resnet = nn.ModuleList(
            nn.ModuleList(ResidualUnit(dim, dilation) for dilation in (1, 3, 5))
            for _ in range(blocks)
        )

    def forward(self, x: Tensor, timeline: Timeline, condition: Tensor | None) -> Tensor:
        """``[B, 1, T, channels]`` -> ``[B, 1, T, dim]``. It has no use for ``condition``."""
        x = timeline.convolve(self.embed, x)
        for block in self.resnet:
            for unit in block.children():
                x = unit(x, timeline)
        return x


def _gelu(x: Tensor) -> Tensor:
    """Exact GELU, in an order that onnxruntime fuses; the exporter's own order it does not."""
    return (x * 0.5) * ((x / math.sqrt(2)).erf() + 1)
