"""The paper's ablation: a backbone of HiFi-GAN's residual blocks. No published model has it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.vocos.timeline import Convolution, Timeline

_KERNEL_SIZE = 3
_DILATIONS = (1, 3, 5)
_LEAKY_SLOPE = 0.1


class WeightNormConvolution(Convolution):
    """Each filter is stored as a gain and a direction."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, _KERNEL_SIZE, dilation=dilation)
        self.weight_g = nn.Parameter(torch.ones(outputs, 1, 1))
        self.weight_v = nn.Parameter(self.weight.detach())
        del self.weight

    def kernel(self) -> Tensor:
        length = self.weight_v.square().sum(dim=(1, 2), keepdim=True).sqrt()
        return self.weight_v * (self.weight_g / length)


class ResBlock(nn.Module):
    """Three residual units, each of a dilated convolution and a plain one."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(WeightNormConvolution(dim, dim, step) for step in _DILATIONS)
        self.convs2 = nn.ModuleList(WeightNormConvolution(dim, dim) for _ in _DILATIONS)
        self.gamma = nn.ParameterList(torch.ones(dim, 1) for _ in _DILATIONS)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        """`[B, T, D]` -> `[B, T, D]`."""
        for dilated, plain, gamma in zip(self.convs1, self.convs2, self.gamma, strict=True):
            assert isinstance(dilated, Convolution) and isinstance(plain, Convolution)
            branch = timeline.convolve(dilated, functional.leaky_relu(x, _LEAKY_SLOPE))
            branch = timeline.convolve(plain, functional.leaky_relu(branch, _LEAKY_SLOPE))
            x = timeline.align(x, dilated.reach + plain.reach) + gamma.flatten() * branch
        return x


class ResNetBackbone(nn.Module):
    def __init__(self, channels: int, dim: int, blocks: int) -> None:
        super().__init__()
        self.embed = WeightNormConvolution(channels, dim)
        self.resnet = nn.ModuleList(ResBlock(dim) for _ in range(blocks))

    def forward(self, x: Tensor, timeline: Timeline, bandwidth_id: Tensor | None) -> Tensor:
        """`[B, T, C]` -> `[B, T, D]`. It has no norms, and so no use for the bandwidth."""
        x = timeline.convolve(self.embed, x)
        for block in self.resnet:
            x = block(x, timeline)
        return x
