"""Layers that give `model.py`'s numbers sooner on onnxruntime, from the same parameters."""

import torch
from torch import Tensor
from torch.nn import functional

from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.wav2vec2.model import (
    ConvLayer,
    PositionalConvolution,
    TimeNorm,
    Wav2Vec2ForCtc,
    mean_over_time,
)


def speed_up(model: Wav2Vec2ForCtc) -> None:
    """Put the fast layers in. Their parameters are new, so load the weights afterwards."""
    config, layers = model.config, model.feature_extractor.conv_layers
    for index, shape in enumerate(zip(config.conv_kernel, config.conv_stride, strict=True)):
        layer = WinogradConvLayer if shape == (3, 2) else MatrixConvLayer
        layers[index] = layer(config, index)
    if config.feat_extract_norm == "group":
        layers[0] = FoldedNormConvLayer(config, 0)
    model.encoder.pos_conv_embed = BlockedPositionalConvolution(config)


class MatrixConvLayer(ConvLayer):
    """The convolution as one matrix product, whose weights onnxruntime packs once, at load.

    With channels last a window is a few whole rows, and nothing is ever transposed.
    """

    @property
    def matrix(self) -> Tensor:
        """`[outputs, kernel * inputs]`."""
        return self.conv.weight.mT.flatten(1)

    def convolve(self, x: Tensor) -> Tensor:
        return functional.linear(self.windows(x), self.matrix, self.conv.bias)

    def windows(self, x: Tensor) -> Tensor:
        """`[B, T, inputs]` -> `[B, T', kernel * inputs]`."""
        batch, steps, inputs = x.shape
        count = _new_size((steps - self.kernel) // self.stride + 1)
        rows = torch.arange(count)[:, None] * self.stride + torch.arange(self.kernel)
        return x.index_select(1, rows.flatten()).reshape(batch, count, self.kernel * inputs)


class WinogradConvLayer(ConvLayer):
    """Three taps at stride two, in seven matrix products for every three outputs instead of nine.

    The middle tap meets only the odd steps. The outer taps meet only the even ones, on which they
    are a two-tap filter at stride one. Winograd's F(3, 2) gives three outputs of such a filter
    from four products, not six (Lavin and Gray, "Fast Algorithms for Convolutional Neural
    Networks", 2016). These layers are a third of the network's arithmetic.
    """

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        count = _new_size((x.shape[1] - 1) // 2)
        odd_steps = x.index_select(1, 2 * torch.arange(count) + 1)
        middle = functional.linear(odd_steps, self.conv.weight[:, :, 1], self.conv.bias)
        outer = self._outer_taps(x, lengths, tiles=_new_size((count + 2) // 3))
        y = middle + outer.narrow(1, 0, count)
        lengths = self.output_lengths(lengths)
        return self.activation(self.normalize(y, lengths)), lengths

    def _outer_taps(self, x: Tensor, lengths: Tensor, tiles: int) -> Tensor:
        """`first @ x[2t] + last @ x[2t + 2]`, for `3 * tiles` values of `t`."""
        batch, steps, _ = x.shape
        first, last = self.conv.weight[:, :, 0], self.conv.weight[:, :, 2]
        starts = 6 * torch.arange(tiles)
        a, b, c, d = (x.index_select(1, (starts + i).clamp(max=steps - 1)) for i in (0, 2, 4, 6))
        # `c` cancels out of a tile's first output, but leaves rounding. So zero it in the padding.
        c = c * (starts + 4 < lengths[:, None]).to(c.dtype)[:, :, None]

        head = functional.linear(a - c, first)
        sums = functional.linear(b + c, (first + last) / 2)
        differences = functional.linear(c - b, (first - last) / 2)
        tail = functional.linear(d - b, last)
        shared = sums + differences
        outputs = torch.cat([head + shared, sums - differences, shared + tail], 2)
        return outputs.reshape(batch, 3 * tiles, first.shape[0])


class FoldedNormConvLayer(MatrixConvLayer):
    """The first convolution and its group norm, as one product with weights for each item.

    Its output is the largest tensor of the network, and normalising that takes several passes.
    But a channel is linear in a window's ten samples, so its variance follows from their 10 x 10
    covariance, and its mean vanishes with theirs. The convolution's own bias cancels.
    """

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        norm = self.layer_norm
        assert isinstance(norm, TimeNorm)
        lengths = self.output_lengths(lengths)
        count = lengths.clamp(min=1)[:, None, None]
        windows = self.windows(x)
        inside = (torch.arange(windows.shape[1]) < lengths[:, None]).float()[:, :, None]
        windows = (windows - mean_over_time(windows * inside, lengths)) * inside

        # In float64: a filter that rejects most of the signal leaves a small difference of sums.
        exact, filters = windows.double(), self.matrix.T.double()
        # Dividing first keeps onnxruntime 1.17 from fusing the transpose into a float32 product.
        covariance = (exact.mT / count.double()) @ exact  # [B, kernel, kernel]
        variance = (covariance @ filters * filters).sum(1, keepdim=True).float()  # [B, 1, C]
        weight = self.matrix.T * (norm.weight / (variance + norm.eps).sqrt())  # [B, kernel, C]

        # A column of ones carries the norm's bias, which saves another pass.
        bias = norm.bias.expand(x.shape[0], 1, -1)
        y = functional.pad(windows, (0, 1), value=1.0) @ torch.cat([weight, bias], 1)
        return self.activation(y), lengths


class BlockedPositionalConvolution(PositionalConvolution):
    """In two dimensions, for which onnxruntime has a direct kernel. In one, it copies each tap."""

    def convolve(self, x: Tensor) -> Tensor:
        image = functional.pad(x.mT, self.padding)[:, :, None]
        weight = self.weight[:, :, None]
        return functional.conv2d(image, weight, self.bias, groups=self.groups).squeeze(2).mT


def _new_size(size: int) -> int:
    """As a new symbol: seven nested divisions would take the exporter minutes to reason about."""
    return run_time_size(torch.full((1,), size).sum())
