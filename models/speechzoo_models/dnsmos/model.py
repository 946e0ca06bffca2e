"""DNSMOS: the quality of speech, of its background and of the whole, from the signal alone.

Reddy, Gopal and Cutler, "DNSMOS P.835: A Non-Intrusive Perceptual Objective Speech Quality Metric
to Evaluate Noise Suppressors", ICASSP 2022, and "DNSMOS", ICASSP 2021, for P.808. The original is
in github.com/microsoft/DNS-Challenge, as two ONNX files and a script. Microsoft also ships them in
its package speechmos, under the MIT licence.

    1. Windows   9.01 s, starting every second. A shorter clip is doubled until it fills one
    2. `P835`    a window's log spectrum, seven convolutions, a maximum, and three scores
    3. `P808`    its mel spectrogram, five convolutions, a maximum, and one score
    4. The mean over the windows

In shapes, B counts clips and N the windows of all of them. Images are frames by bins.

Departures from the original:

- Every window counts. The original drops windows 7 to 23, among others, by a rounding error.
  With `original_windows`, so does this.
- The windows, the mel bands and the polynomials are part of the network.
- The power of a bin is not taken by way of its square root, which has no gradient at zero.
- An empty clip scores NaN: a graph cannot raise.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.mel import mel_edges, mel_filterbank
from speechzoo_models.layers.ragged import LoopConv2d, Parts, map_rows, mean_by_clip, parts_of
from speechzoo_models.layers.stft import STFT

__all__ = ["P808", "P835", "DnsmosModel"]

OUTPUTS = ("mos", "signal", "background", "p808")
SAMPLE_RATE = 16_000
HOP = 160  # samples from one frame to the next
WINDOW_SECONDS = 9.01
WINDOW_SAMPLES = 144_160

_MOST_WINDOWS_OF_A_DOUBLED_CLIP = 7  # Any more would only repeat its audio.
# The authors' fit of the network's outputs to listeners' ratings: x^2, x and 1.
_POLYNOMIALS = (
    (-0.08397278, 1.22083953, 0.0052439),  # signal
    (-0.13166888, 1.60915514, -0.39604546),  # background
    (-0.06766283, 1.11546468, 0.04602535),  # overall
)


class DnsmosModel(nn.Module):
    """From a padded batch of waveforms at 16 kHz to their `OUTPUTS`."""

    def __init__(self, original_windows: bool = False) -> None:
        super().__init__()
        self.p835, self.p808 = P835(), P808()
        self.original_windows = original_windows
        self.doublings = nn.Buffer(2 ** torch.arange(18), persistent=False)  # enough for 1 sample
        seconds = torch.tensor([WINDOW_SECONDS], dtype=torch.float64)
        self.window_seconds = nn.Buffer(seconds, persistent=False)

    def forward(self, waveform: Tensor, lengths: Tensor) -> Tensor:
        """`[B, samples]` and the samples in each clip `[B]` -> `[B, 4]`."""
        windows = parts_of(self.window_counts(lengths))
        places = places_of(windows, waveform, lengths)
        scores = map_rows(self.score_window, places, waveform.flatten())  # [N, 4]
        return self.mean(scores, windows, lengths)

    def window_counts(self, lengths: Tensor) -> Tensor:
        """`[B]`. As in the original, only whole seconds count, so up to 2 s at the end do not."""
        lengths = lengths.clamp(min=1)
        copies = lengths[:, None] * self.doublings
        added = torch.where(copies < WINDOW_SAMPLES, copies, 0).sum(1)
        counts = ((lengths + added) // SAMPLE_RATE - 9).clamp(min=1)
        return torch.where(added > 0, counts.clamp(max=_MOST_WINDOWS_OF_A_DOUBLED_CLIP), counts)

    def score_window(self, place: Tensor, samples: Tensor) -> Tensor:
        """One row of `places_of`, and the clips end to end -> `[4]`."""
        window = read(samples, place, WINDOW_SAMPLES)
        return self.scores_of(window, self.p835.front(self.p835.spectrum(window)))

    def scores_of(self, window: Tensor, features: Tensor) -> Tensor:
        """A window's samples, and what `P835.front` makes of them -> `[4]`."""
        signal_and_background, overall = self.p835.back(features).split([2, 1])
        return torch.cat([overall, signal_and_background, self.p808(window)])

    def mean(self, scores: Tensor, windows: Parts, lengths: Tensor) -> Tensor:
        """`[N, 4]` -> `[B, 4]`."""
        clip = windows.clip
        if self.original_windows:
            # It computes a window's end in seconds, and drops one that comes out a sample short.
            ends = ((windows.number.double() + self.window_seconds) * SAMPLE_RATE).long()
            is_whole = ends - windows.number * SAMPLE_RATE >= WINDOW_SAMPLES
            clip = torch.where(is_whole, clip, -1)
        means = mean_by_clip(scores, clip, lengths.shape[0])
        return torch.where(lengths[:, None] > 0, means, math.nan)


def places_of(seconds: Parts, waveform: Tensor, lengths: Tensor) -> Tensor:
    """`[N, 3]`: for each second, its clip's offset in the batch and length, and its own start."""
    offset = seconds.clip * waveform.shape[1]
    length = lengths.clamp(min=1).index_select(0, seconds.clip)
    return torch.stack([offset, length, seconds.number * SAMPLE_RATE], dim=1)


def read(samples: Tensor, place: Tensor, count: int) -> Tensor:
    """`[count]` samples from one of `places_of`. The clip repeats without end."""
    offset, length, start = place[0], place[1], place[2]
    return samples.index_select(0, offset + (start + torch.arange(count)) % length)


class P835(nn.Module):
    """Signal, background and overall quality, as ITU-T P.835 asks listeners for them.

    It is in three steps, since `fast.py` shares the first two between windows.
    """

    def __init__(self) -> None:
        super().__init__()
        # Stored with the weights, and near a windowed DFT but not equal to one.
        self.real = nn.Linear(2 * HOP, HOP + 1, bias=False)
        self.imaginary = nn.Linear(2 * HOP, HOP + 1, bias=False)
        self.convs = _convolutions(1, 128, 64, 64, 32, 32, 32, 64)
        self.head = Head(64, 128, 64, 3)
        self.polynomials = nn.Buffer(torch.tensor(_POLYNOMIALS).T.contiguous(), persistent=False)

    def spectrum(self, samples: Tensor) -> Tensor:
        """`[(frames + 1) * HOP]` -> `[1, 1, frames, 161]`."""
        hops = samples.view(-1, HOP)
        frames = torch.cat([hops[:-1], hops[1:]], dim=1)
        real, imaginary = self.real(frames), self.imaginary(frames)
        power: Tensor = real * real + imaginary * imaginary
        return power.clamp(min=1e-12).log10()[None, None]

    def front(self, x: Tensor) -> Tensor:
        """`[1, 1, 900, 161]` -> `[1, 32, 450, 80]`. This is 97 % of the arithmetic."""
        for conv in self.convs[:4]:
            x = conv(x).relu()
        return _halve(x)

    def back(self, x: Tensor) -> Tensor:
        """`[1, 32, 450, 80]` -> `[3]`."""
        x = _halve(self.convs[4](x).relu())
        x = _halve(self.convs[5](x).relu())
        raw: Tensor = self.head(self.convs[6](x).relu())
        square, linear, constant = self.polynomials[0], self.polynomials[1], self.polynomials[2]
        return (square * raw + linear) * raw + constant


class P808(nn.Module):
    """Overall quality, as ITU-T P.808 asks listeners for it."""

    def __init__(self) -> None:
        super().__init__()
        n_fft = 2 * HOP + 1
        self.stft = STFT(n_fft, HOP, pad_mode="constant")
        self.stft.register_buffer("window", self.stft.window, persistent=False)
        frequencies = torch.arange(HOP + 1, dtype=torch.float64) * SAMPLE_RATE / n_fft
        edges = mel_edges(120, 0, SAMPLE_RATE / 2, "slaney")
        bands = mel_filterbank(frequencies, edges, "slaney")
        self.bands = nn.Buffer(bands.float(), persistent=False)
        self.convs = _convolutions(1, 32, 32, 32, 32, 64)
        self.head = Head(64, 64, 64, 1)

    def forward(self, window: Tensor) -> Tensor:
        """`[WINDOW_SAMPLES]` -> `[1]`."""
        real, imaginary = self.stft(window[:-HOP])
        power = self.bands @ (real * real + imaginary * imaginary)  # [120, 900]
        decibels = 10 * power.clamp(min=1e-10).log10()
        below_peak = (decibels - decibels.amax((0, 1))).clamp(min=-80)
        x = ((below_peak + 40) / 40).T[None, None]

        x = _halve(self.convs[0](x).relu())
        x = _halve(self.convs[1](x).relu())
        x = self.convs[2](x).relu()
        x = _halve(self.convs[3](x).relu())
        score: Tensor = self.head(self.convs[4](x).relu())
        return score


class Head(nn.Module):
    """Each channel's maximum over the image, and then dense layers of these sizes."""

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.dense = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        """`[1, C, frames, bins]` -> `[outputs]`."""
        x = x.amax((2, 3))
        *hidden, last = self.dense
        for layer in hidden:
            x = layer(x).relu()
        outputs: Tensor = last(x)
        return outputs[0]


def _convolutions(*channels: int) -> nn.ModuleList:
    return nn.ModuleList(LoopConv2d(*pair, 3, padding=1) for pair in pairwise(channels))


def _halve(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 2)
