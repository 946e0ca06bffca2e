"""The ConvNeXt block, arranged for onnxruntime. It has the plain block's weights and numbers."""

import math

from torch import Tensor
from torch.nn import functional

from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.vocos.model import ConvNeXtBlock
from speechzoo_models.vocos.timeline import Chunk, Timeline


class FastConvNeXtBlock(ConvNeXtBlock):
    """The layer scale is folded into the second layer, and the kernels suit the number of frames.

    onnxruntime's blocked 1x1 convolution is its fastest product on a whole clip, and adds the bias
    for nothing. But it runs a batch item by item, where a matrix product reads the weights once
    for the chunks of all streams.
    """

    def bottleneck(self, x: Tensor, timeline: Timeline) -> Tensor:
        weight = self.gamma[:, None] * self.pwconv2.weight
        bias = self.gamma * self.pwconv2.bias
        if isinstance(timeline, Chunk):
            return functional.linear(_gelu(self.pwconv1(x)), weight, bias)
        image = channels_first(x.unsqueeze(1))
        image = _pointwise(image, self.pwconv1.weight, self.pwconv1.bias)
        image = _pointwise(_gelu(image), weight, bias)
        return channels_last(image).flatten(1, 2)


def _pointwise(image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer over the channels of `[B, C, 1, T]`."""
    return functional.conv2d(image, weight[:, :, None, None], bias)


def _gelu(x: Tensor) -> Tensor:
    """Exact GELU, in an order that onnxruntime fuses; the exporter's own order it does not."""
    return (x * 0.5) * ((x / math.sqrt(2)).erf() + 1)
