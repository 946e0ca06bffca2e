"""Activations, written as onnxruntime runs them best."""

import math

import torch
from torch import Tensor

__all__ = ["gelu"]


def gelu(x: Tensor) -> Tensor:
    """Written in the order that onnxruntime fuses into one pass. PyTorch's export takes five."""
    return x * (torch.erf(x / math.sqrt(2)) + 1.0) * 0.5
