"""What computes in integers at `precision=int8`, and how.

Whisper's two best tokens often lie within 0.1 of each other, and the plain `Int8` in every layer
moves them by twice that. So the products here are more exact, and those that would add most to
the error for the time that they save stay in float32: the encoder's first layer and the decoder's
last, and all of the encoder's that do not read a layer norm.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from speechzoo_models.layers.int8 import Int8, integer_product, peak, smooth
from speechzoo_models.whisper.fast import FusedAttention, ShortlistEmbedding
from speechzoo_models.whisper.model import Layer, Whisper

# The weights have 8 bits, so the inputs must have 7: see `layers/int8.py`.
_WEIGHT_LEVELS = 127
_INPUT_LEVELS = 63
_ROTATED = 32  # channels at a time


def quantize(model: Whisper) -> None:
    for layer in model.encoder.blocks[1:]:
        _quantize_after_norms(layer, two_planes=False)
    for block in model.decoder.blocks[:-1]:
        _quantize_after_norms(block, two_planes=True)
        block.encoder_attn.q_proj.int8 = Rotated(
            norm=block.encoder_attn_layer_norm, two_planes=True
        )
        for linear in (block.self_attn.out_proj, block.encoder_attn.out_proj, block.fc2):
            linear.int8 = Rotated(two_planes=True)
    model.decoder.embed_tokens = HalfEmbedding.from_pretrained(  # type: ignore[no-untyped-call]
        model.decoder.embed_tokens.weight
    )


def _quantize_after_norms(layer: Layer, *, two_planes: bool) -> None:
    assert isinstance(layer.self_attn, FusedAttention)
    layer.self_attn.int8 = Rotated(norm=layer.self_attn_layer_norm, two_planes=two_planes)
    layer.fc1.int8 = Rotated(norm=layer.final_layer_norm, two_planes=two_planes)


@dataclass(frozen=True)
class Rotated(Int8):
    """Input and weights are rotated alike, which spreads a large channel over its neighbours.

    See Ashkboos et al., "QuaRot", 2024.

    Attributes:
        two_planes: Also multiply what rounding leaves over of the input, as further rows. That is
            nearly free for a few rows, whose time goes into reading the weights.
    """

    two_planes: bool = False

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, inputs = weight.shape
        rows = x.reshape(-1, inputs)
        if self.norm is not None:
            rows, weight = smooth(rows, weight, self.norm)
        rows, weight = _rotate(rows), _rotate(weight)
        row_scale, weight_scale = peak(rows) / _INPUT_LEVELS, peak(weight) / _WEIGHT_LEVELS
        integers = (weight / weight_scale).round().to(torch.int8).T

        if self.two_planes:
            rounded = (rows / row_scale).round() * row_scale
            rows = torch.cat([rounded, rows - rounded])
            row_scale = torch.cat([row_scale, row_scale / (2 * _INPUT_LEVELS)])
        y = integer_product(rows, row_scale, _INPUT_LEVELS + 1, integers)
        y = y * (row_scale * weight_scale[:, 0])
        if self.two_planes:
            y = y.reshape(2, -1, outputs).sum(0)
        if bias is not None:
            y = y - bias.neg()  # and not an Add, as in `Int8`
        return y.reshape(*x.shape[:-1], outputs)


def _rotate(rows: Tensor) -> Tensor:
    """Each few channels, by an orthonormal Hadamard matrix."""
    channels = rows.shape[1]
    indices = range(math.gcd(channels, _ROTATED))
    signs = torch.tensor([[(-1.0) ** (i & j).bit_count() for j in indices] for i in indices])
    rotation: Tensor = signs / len(indices) ** 0.5
    return (rows.reshape(-1, len(indices)) @ rotation).reshape(-1, channels)


class HalfEmbedding(ShortlistEmbedding):
    """The exact table is stored in float16, in which OpenAI released it."""

    def forward(self, input: Tensor) -> Tensor:
        """`[...]` -> `[..., C]`."""
        return functional.embedding(input, self.weight.half()).float()
