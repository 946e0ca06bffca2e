"""A linear layer in 8-bit integers, from standard ONNX operators. Its result is approximate.

Each row of the input gets its own scale at run time, so an item's answer does not depend on its
batch, as it would with `DynamicQuantizeLinear`'s one scale for the whole tensor. Each output's
weights get their own scale too. They are quantised here, in the forward pass, so that an export
and a blueprint both fold that step and store only the integers. Nothing is calibrated on data.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Int8", "QuantizableLinear", "integer_product", "peak", "smooth"]

# Without VNNI, x86 adds two products of a uint8 and an int8 in 16 bits, and saturates silently.
# With weights of 7 bits it cannot: 2 * 255 * 63 < 2**15.
WEIGHT_LEVELS = 63

# Inputs are unsigned, for which every runtime has its fast kernel. One of these levels is zero.
_CENTRED_ZERO = 128
_LOW_ZERO = 32
_TINY = 1e-12  # in place of a zero that would be divided by


@dataclass(frozen=True)
class Int8:
    """`functional.linear` in integers. What is known about the input makes it more exact.

    Attributes:
        lowest: A bound below the input, such as 0 after a ReLU or -0.17 after a GELU. Most of the
            levels then go to positive values.
        norm: The layer norm that produced the input. Its gain shows which channels are so large
            that they would take all of a row's levels, and part of their size is moved into the
            weights (Xiao et al., "SmoothQuant", 2023).
    """

    lowest: float | None = None
    norm: nn.LayerNorm | None = None

    def __post_init__(self) -> None:
        if self.lowest is not None and self.norm is not None:
            raise ValueError("A layer norm's output has no lower bound. Give lowest or norm.")

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """`[..., inputs]`, `[outputs, inputs]`, `[outputs]` -> `[..., outputs]`."""
        outputs, inputs = weight.shape
        rows = x.reshape(-1, inputs)
        if self.norm is not None:
            rows, weight = smooth(rows, weight, self.norm)
        row_scale, zero_point = self._row_scale(rows)
        weight_scale = peak(weight) / WEIGHT_LEVELS
        integers = (weight / weight_scale).round().to(torch.int8)

        products = integer_product(rows, row_scale, zero_point, integers.T)
        y = products * (row_scale * weight_scale[:, 0])
        if bias is not None:
            # onnxruntime would fuse an Add into the product, and then scale the bias by row too.
            y = y - bias.neg()
        return y.reshape(*x.shape[:-1], outputs)

    def product(self, rows: Tensor, integers: Tensor, scales: Tensor) -> Tensor:
        """`rows @ (integers * scales)`, for weights `[inputs, outputs]` that are int8 already."""
        row_scale, zero_point = self._row_scale(rows)
        return integer_product(rows, row_scale, zero_point, integers) * (row_scale * scales)

    def _row_scale(self, rows: Tensor) -> tuple[Tensor, int]:
        """The size of a level in each row, `[rows, 1]`, and the level that stands for zero."""
        if self.lowest is None:
            return peak(rows) / (255 - _CENTRED_ZERO), _CENTRED_ZERO
        reaching_highest = rows.amax(1, keepdim=True) / (255 - _LOW_ZERO)
        reaching_lowest = max(-self.lowest / _LOW_ZERO, _TINY)
        return reaching_highest.clamp(min=reaching_lowest), _LOW_ZERO


class QuantizableLinear(nn.Linear):
    """`nn.Linear` until `int8` is set. Its parameters stay the original's float32 ones."""

    int8: Int8 | None = None

    def forward(self, input: Tensor) -> Tensor:
        linear = self.int8 or functional.linear
        return linear(input, self.weight, self.bias)


def smooth(rows: Tensor, weight: Tensor, norm: nn.LayerNorm) -> tuple[Tensor, Tensor]:
    """Rescale each channel, so that input and weights share its size equally."""
    input_size = (norm.weight * norm.weight + norm.bias * norm.bias).sqrt()
    weight_size = (weight * weight).sum(0).sqrt()
    factor = (weight_size.clamp(min=_TINY) / input_size.clamp(min=_TINY)).sqrt()
    return rows * factor, weight / factor


def peak(rows: Tensor) -> Tensor:
    """The largest magnitude in each row. Two reductions are faster than a copy for `abs`."""
    highest, lowest = rows.amax(1, keepdim=True), rows.amin(1, keepdim=True)
    return torch.maximum(highest, -lowest).clamp(min=_TINY)


def integer_product(rows: Tensor, scale: Tensor, zero_point: int, integers: Tensor) -> Tensor:
    """`round(rows / scale) @ integers`, as float32."""
    if not torch.onnx.is_in_onnx_export():
        levels = (rows / scale).round().clamp(-zero_point, 255 - zero_point)
        return levels @ integers.float()

    count = rows.shape[0]
    zero = torch.tensor(zero_point, dtype=torch.uint8)
    levels = torch.onnx.ops.symbolic(
        "QuantizeLinear",
        [rows, scale.flatten(), zero.expand(count)],
        {"axis": 0},
        dtype=torch.uint8,
        shape=rows.shape,
    )
    products = torch.onnx.ops.symbolic(
        "MatMulInteger",
        [levels, integers, zero],
        dtype=torch.int32,
        shape=(count, integers.shape[1]),
    )
    return products.float()
