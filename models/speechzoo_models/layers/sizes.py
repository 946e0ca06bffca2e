"""Tensor sizes that are known only at run time."""

from __future__ import annotations

from typing import cast

import torch
from torch import Tensor

__all__ = ["run_time_size"]


def run_time_size(scalar: Tensor) -> int:
    """Read a positive integer from a tensor, to use as a size.

    `int(scalar)` would freeze the traced value into the graph. This stays symbolic, and tells the
    exporter that the size is not zero, which most operators need to know.
    """
    size = cast(int, scalar.item())
    torch._check(size > 0)
    return size
