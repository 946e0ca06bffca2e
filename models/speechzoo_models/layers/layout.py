"""Sequences as images of height one, with their channels first or last.

onnxruntime has blocked kernels for 2-D convolutions only, and merges exactly these two transposes
into its own reordering, so that they cost nothing beside a convolution.
"""

from torch import Tensor

__all__ = ["channels_first", "channels_last"]


def channels_first(x: Tensor) -> Tensor:
    """``[B, 1, T, C]`` -> ``[B, C, 1, T]``."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    """``[B, C, 1, T]`` -> ``[B, 1, T, C]``."""
    return x.permute(0, 2, 3, 1)
