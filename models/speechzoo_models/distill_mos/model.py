"""Distill-MOS: speech quality from a small network that was taught by a large one.

Stahl and Gamper, "Distillation and Pruning for Scalable Self-Supervised Representation-Based
Speech Quality Assessment", 2025. The original is github.com/microsoft/Distill-MOS, with the
transformer of github.com/lcn-kul/xls-r-analysis-sqa. Code and weights are MIT.

    1. Windows       7.68 s, spread evenly and at most 1 s apart, each scaled to a peak of 1
    2. `Encoder`     a compressed complex spectrum and six convolutions, to 384 steps
    3. Transformer   seven layers, in which the steps see one another
    4. Pooling       all steps to one score from 1 to 5; then the mean over the windows

In shapes, B counts clips, N the windows of all of them, and T the steps of a window.

Departures from the original, none of which changes a score beyond rounding:

- Dropout is left out, as it does nothing outside training.
- The number of windows follows each clip's length, and they are scored one at a time.
- The spectrum is in real arithmetic, and is compressed by one power of its squared magnitude.
- An empty clip scores NaN: a graph cannot raise.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.ragged import LoopConv2d, Parts, map_rows, mean_by_clip, parts_of
from speechzoo_models.layers.stft import STFT

__all__ = ["DistillMosModel", "Encoder", "EncoderLayer"]

SAMPLE_RATE = 16_000
HOP = 160  # samples from one frame to the next
WINDOW_SAMPLES = 122_880
STEPS = 384  # in a window: one for every two frames
SLOPE = 0.1  # of the convolutions' activation, below zero

_CHANNELS = (2, 64, 64, 128, 256, 256, 256)
_STRIDES = ((1, 1), (2, 1), (2, 1), (2, 1), (2, 1), (2, 2))  # in bins and frames
_BINS_LEFT = 4  # of 161, after the convolutions
_SIZE, _HEADS, _LAYERS = 200, 8, 7  # of the transformer
_COMPRESSION = 0.3  # the power to which magnitudes are raised


class DistillMosModel(nn.Module):
    """From a padded batch of waveforms at 16 kHz to their scores."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.positions = nn.Buffer(torch.zeros(1, STEPS, _SIZE))
        self.layers = nn.Sequential(*(EncoderLayer() for _ in range(_LAYERS)))
        self.norm = nn.BatchNorm1d(_SIZE)
        self.pooling = AttentionPooling()

    def forward(self, waveform: Tensor, lengths: Tensor) -> Tensor:
        """`[B, samples]` and the samples in each clip `[B]` -> `[B, 1]`."""
        windows, places = place_windows(waveform, lengths)
        scores = map_rows(self.score_window, places, waveform.flatten())  # [N, 1]
        return mean(scores, windows, lengths)

    def score_window(self, place: Tensor, samples: Tensor) -> Tensor:
        """One row of `place_windows`, and the clips end to end -> `[1]`."""
        window = read(samples, place, torch.arange(WINDOW_SAMPLES))
        return self.score_steps(self.encoder(window))

    def score_steps(self, steps: Tensor) -> Tensor:
        """`[1, STEPS, 200]` -> `[1]`."""
        x = self.norm(self.layers((steps + self.positions)[0]))
        logit: Tensor = self.pooling(x)
        return 1 + 4 * logit.sigmoid()


def place_windows(waveform: Tensor, lengths: Tensor) -> tuple[Parts, Tensor]:
    """The windows, and `[N, 2]`: where each starts in the batch, and where its clip ends."""
    spare = (lengths - WINDOW_SAMPLES).clamp(min=0)
    gaps = (spare + SAMPLE_RATE - 1) // SAMPLE_RATE  # between a clip's windows
    windows = parts_of(gaps + 1)
    spare, gaps, lengths = (each.index_select(0, windows.clip) for each in (spare, gaps, lengths))

    # A start that is one sample off changes the score, so round as the original's `linspace` does.
    share = windows.number.double() * (1 / gaps.clamp(min=1).double())
    starts = torch.where(windows.number == gaps, spare, (share * spare.double()).long())
    offsets = windows.clip * waveform.shape[1]
    return windows, torch.stack([offsets + starts, offsets + lengths], dim=1)


def read(samples: Tensor, place: Tensor, positions: Tensor) -> Tensor:
    """These positions of a window, with zeros past its clip's end."""
    start, end = place[0], place[1]
    is_inside = start + positions < end
    found = samples.index_select(0, torch.where(is_inside, start + positions, 0))
    return torch.where(is_inside, found, 0.0)


def mean(scores: Tensor, windows: Parts, lengths: Tensor) -> Tensor:
    """`[N, 1]` -> `[B, 1]`."""
    means = mean_by_clip(scores, windows.clip, lengths.shape[0])
    return torch.where(lengths[:, None] > 0, means, math.nan)


class Encoder(nn.Module):
    """A window's samples to the transformer's steps. This is nine tenths of the arithmetic."""

    def __init__(self) -> None:
        super().__init__()
        self.stft = STFT(2 * HOP, HOP, padding="same")
        self.stft.register_buffer("window", self.stft.window, persistent=False)
        # With an axis, since the exporter takes a scalar this small for zero and drops the sum.
        self.epsilon = nn.Buffer(torch.tensor([1e-8]), persistent=False)
        self.convs = nn.ModuleList(
            LoopConv2d(*channels, 3, stride, padding=(0, 1))
            for channels, stride in zip(pairwise(_CHANNELS), _STRIDES, strict=True)
        )
        features = _CHANNELS[-1] * _BINS_LEFT
        self.norms = nn.Sequential(nn.BatchNorm1d(features), nn.BatchNorm1d(features))
        self.projection = nn.Linear(features, _SIZE)

    def forward(self, window: Tensor) -> Tensor:
        """`[2 * HOP * T]` -> `[1, T, 200]`."""
        x = self.spectrum(window)
        for layer in range(len(self.convs)):
            x = self.convolve(x, layer)
        return self.project(x)

    def spectrum(self, window: Tensor) -> Tensor:
        """`[HOP * frames]` -> real and imaginary parts, `[1, 2, 161, frames]`."""
        real, imaginary = self.stft(window[None] / (window.abs().amax(0) + self.epsilon))
        power = (real * real + imaginary * imaginary).clamp(min=1e-24)
        gain = power ** ((_COMPRESSION - 1) / 2)
        return torch.stack([real * gain, imaginary * gain], dim=1)

    def convolve(self, x: Tensor, layer: int) -> Tensor:
        """`[1, C, bins, frames]` through one convolution and its activation."""
        return functional.leaky_relu(self.convs[layer](x), SLOPE)

    def project(self, x: Tensor) -> Tensor:
        """`[1, 256, 4, T]` -> `[1, T, 200]`."""
        steps: Tensor = self.projection(self.norms(x.flatten(1, 2)).mT)
        return steps


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network; each is added to its input and normalised."""

    def __init__(self) -> None:
        super().__init__()
        self.self_attn = SelfAttention()
        self.norm1 = nn.LayerNorm(_SIZE)
        self.linear1 = nn.Linear(_SIZE, 2 * _SIZE)
        self.linear2 = nn.Linear(2 * _SIZE, _SIZE)
        self.norm2 = nn.LayerNorm(_SIZE)

    def forward(self, x: Tensor) -> Tensor:
        """`[T, 200]` -> `[T, 200]`."""
        x = self.norm1(x + self.self_attn(x))
        output: Tensor = self.norm2(x + self.linear2(self.linear1(x).relu()))
        return output


class SelfAttention(nn.Module):
    """One head after the other, so that its `[T, T]` weights stay in the processor's cache."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj = nn.Linear(_SIZE, 3 * _SIZE)
        self.out_proj = nn.Linear(_SIZE, _SIZE)

    def forward(self, x: Tensor) -> Tensor:
        """`[T, 200]` -> `[T, 200]`."""
        size = _SIZE // _HEADS
        parts = self.in_proj(x).split(size, dim=1)  # every head's query, then keys, then values
        heads = []
        for head in range(_HEADS):
            query, key, value = parts[head::_HEADS]
            heads.append((query @ key.T / math.sqrt(size)).softmax(1) @ value)
        output: Tensor = self.out_proj(torch.cat(heads, dim=1))
        return output


class AttentionPooling(nn.Module):
    """One number from a weighted mean of the steps. A small network sets each one's weight."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(_SIZE, 2 * _SIZE)
        self.attention = nn.Linear(2 * _SIZE, 1)
        self.output = nn.Linear(_SIZE, 1)

    def forward(self, x: Tensor) -> Tensor:
        """`[T, 200]` -> `[1]`."""
        weights = self.attention(self.hidden(x).relu()).view(1, -1).softmax(1)  # [1, T]
        output: Tensor = self.output(weights @ x)
        return output[0]
