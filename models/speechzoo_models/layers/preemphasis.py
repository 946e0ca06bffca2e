"""Pre-emphasis."""

from typing import Literal

import torch
from torch import Tensor, nn

__all__ = ["PreEmphasis"]


class PreEmphasis(nn.Module):
    """``y[n] = x[n] - coefficient * x[n - 1]`` along the last axis, for input of any rank.

    ``pad_mode`` says what comes before the first sample: zero (``constant``, as in torchaudio),
    the second sample (``reflect``, as in many speaker models) or the first (``replicate``, as in
    Kaldi). The layer only slices, so there is no channel axis to add or squeeze.
    """

    def __init__(
        self,
        coefficient: float = 0.97,
        pad_mode: Literal["constant", "reflect", "replicate"] = "constant",
    ) -> None:
        super().__init__()
        if pad_mode not in ("constant", "reflect", "replicate"):
            raise ValueError(
                f"pad_mode must be 'constant', 'reflect' or 'replicate', not {pad_mode!r}."
            )
        self.coefficient = coefficient
        self.pad_mode = pad_mode

    def forward(self, waveform: Tensor) -> Tensor:
        """``[..., samples]`` -> ``[..., samples]``."""
        # A lone sample is its own reflection.
        before = waveform[..., : 2 if self.pad_mode == "reflect" else 1][..., -1:]
        if self.pad_mode == "constant":
            before = torch.zeros_like(before)
        return waveform - self.coefficient * torch.cat([before, waveform[..., :-1]], dim=-1)
