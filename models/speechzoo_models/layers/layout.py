"""Images with their channels first or last. A sequence is an image of height one.

onnxruntime has blocked kernels for 2-D convolutions only, and merges exactly these two transposes
into its own reordering, so that they cost nothing beside a convolution.
"""

from torch import Tensor

__all__ = ["channels_first", "channels_last"]


def channels_first(x: Tensor) -> Tensor:
    """``[B, H, W, C]`` -> ``[B, C, H, W]``."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    """``[B, C, H, W]`` -> ``[B, H, W, C]``."""
    return x.permute(0, 2, 3, 1)
