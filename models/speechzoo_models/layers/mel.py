"""Mel scales and triangular filterbanks.

The two conventions in use differ in both the scale and the height of the triangles. torchaudio
defaults to the HTK scale with peaks of one; librosa to Slaney's scale with equal areas.
"""

import math
from typing import Literal

import torch
from torch import Tensor

__all__ = ["MelNorm", "MelScale", "mel_edges", "mel_filterbank", "slaney_edges_up_to"]

MelScale = Literal["htk", "slaney"]
MelNorm = Literal["slaney"] | None

# Slaney's scale is linear up to a knee at 1 kHz, then logarithmic with 27 steps to 6.4 kHz.
_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
_LOG_STEP = math.log(6.4) / 27


def mel_edges(n_mels: int, f_min: float, f_max: float, scale: MelScale) -> Tensor:
    """The ``n_mels + 2`` corners of the bands, in hertz and float64, evenly spaced in mel."""
    if scale not in ("htk", "slaney"):
        raise ValueError(f"The mel scale must be 'htk' or 'slaney', not {scale!r}.")
    if n_mels < 1 or not 0 <= f_min < f_max:
        raise ValueError(f"Cannot place {n_mels} mel bands between {f_min} and {f_max} Hz.")
    low, high = _to_mel(f_min, scale), _to_mel(f_max, scale)
    mels = (low + (high - low) * i / (n_mels + 1) for i in range(n_mels + 2))
    return torch.tensor([_to_hertz(mel, scale) for mel in mels], dtype=torch.float64)


def slaney_edges_up_to(n_mels: int, f_max: Tensor) -> Tensor:
    """`mel_edges` on Slaney's scale from 0 Hz, to an `f_max` that is known only at run time."""
    knees = f_max / _KNEE_HZ
    top = torch.where(knees < 1, knees * _KNEE_MEL, _KNEE_MEL + knees.log() / _LOG_STEP)
    mels = top * torch.arange(n_mels + 2) / (n_mels + 1)
    linear, logarithmic = mels / _KNEE_MEL, ((mels - _KNEE_MEL) * _LOG_STEP).exp()
    return _KNEE_HZ * torch.where(mels < _KNEE_MEL, linear, logarithmic)


def mel_filterbank(frequencies: Tensor, edges: Tensor, norm: MelNorm = None) -> Tensor:
    """Weights ``[n_mels, K]`` for bins at ``frequencies`` ``[K]``, in any order.

    This is plain arithmetic, so it exports when the frequencies depend on a run-time sample rate.
    ``edges`` come from `mel_edges`; ``norm="slaney"`` gives every band the same area. Leading axes
    of both arguments give a filterbank each.
    """
    if norm not in (None, "slaney"):
        raise ValueError(f"The mel norm must be None or 'slaney', not {norm!r}.")
    left, centre, right = edges[..., :-2, None], edges[..., 1:-1, None], edges[..., 2:, None]
    frequencies = frequencies[..., None, :]
    rising = (frequencies - left) / (centre - left)
    falling = (right - frequencies) / (right - centre)
    weights = torch.minimum(rising, falling).relu()
    return weights * (2 / (right - left)) if norm == "slaney" else weights


def _to_mel(hertz: float, scale: MelScale) -> float:
    if scale == "htk":
        return 2595 * math.log10(1 + hertz / 700)
    if hertz < _KNEE_HZ:
        return hertz * _KNEE_MEL / _KNEE_HZ
    return _KNEE_MEL + math.log(hertz / _KNEE_HZ) / _LOG_STEP


def _to_hertz(mel: float, scale: MelScale) -> float:
    if scale == "htk":
        return 700 * (math.pow(10, mel / 2595) - 1)
    if mel < _KNEE_MEL:
        return mel * _KNEE_HZ / _KNEE_MEL
    return _KNEE_HZ * math.exp((mel - _KNEE_MEL) * _LOG_STEP)
