"""NISQA's log-mel spectrogram, at a sample rate that is known only at run time.

The original fixes the hop and the window in seconds and the FFT in samples, and never resamples.
So the framing, the window and the filterbank all follow from the rate, inside the graph.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from speechzoo_models.layers.dft import RealDFT
from speechzoo_models.layers.mel import mel_edges, mel_filterbank
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import map_windows

__all__ = ["LogMelSpectrogram", "MelBands"]

_FLOOR = 1e-4
_RANGE_DB = 80.0
_FRAMES_PER_CHUNK = 32


class LogMelSpectrogram(nn.Module):
    """librosa's centred, mirrored, magnitude mel spectrogram in decibels, for a padded batch.

    Args:
        n_fft: Transform size in samples, whatever the rate.
        hop_seconds: Distance between frames, rounded down to whole samples.
        window_seconds: Length of the periodic Hann window, likewise.
        n_mels: Number of Slaney mel bands, starting at 0 Hz.
        f_max: Where the bands end; those above Nyquist stay empty. None follows Nyquist.
    """

    def __init__(
        self,
        n_fft: int,
        hop_seconds: float,
        window_seconds: float,
        n_mels: int,
        f_max: float | None,
    ) -> None:
        super().__init__()
        self.n_fft, self.n_mels, self.f_max = n_fft, n_mels, f_max
        # In float64, as in the original, so that the products round down to the same integers.
        seconds = torch.tensor([hop_seconds, window_seconds], dtype=torch.float64)
        self.seconds = nn.Buffer(seconds, persistent=False)
        self.bands = MelBands(n_fft, n_mels, f_max)

    def forward(
        self, waveform: Tensor, lengths: Tensor, sample_rate: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`[B, samples]`, `[B]`, `[]` -> decibels `[B, T, n_mels]` and each clip's frames `[B]`."""
        hop, window = (self.seconds * sample_rate.double()).long().unbind()
        # A window that overflows the FFT gives no valid frame, rather than a wrong one.
        frames = torch.where(window > self.n_fft, 0, 1 + (lengths - self.n_fft % 2) // hop)
        window = window.clamp(max=self.n_fft)
        before = self.n_fft // 2 - (self.n_fft - window) // 2  # samples before a frame's centre

        # With the signal in rows of one hop, a frame is a few neighbouring rows.
        span = run_time_size((window + hop - 1) // hop)
        count = run_time_size(waveform.shape[1] // hop + 1 + span)
        signal = _mirror(waveform, lengths, before, window - before, count * hop)
        rows = signal.reshape(waveform.shape[0] * count, run_time_size(hop))
        n = torch.arange(span * rows.shape[1])
        hann = torch.where(n < window, torch.sin(math.pi * (n / window)).square(), 0.0)

        starts = torch.arange(rows.shape[0])
        prepared = self.bands.prepare(sample_rate, window)
        mel = map_windows(self.bands, rows, starts, span, _FRAMES_PER_CHUNK, hann, *prepared)
        mel = mel.reshape(waveform.shape[0], count, self.n_mels)

        real = torch.arange(count)[:, None] < frames[:, None, None]
        decibels = 20 * torch.where(real, mel, 0.0).clamp(min=_FLOOR).log10()
        return decibels.maximum(decibels.amax((1, 2), keepdim=True) - _RANGE_DB), frames


class MelBands(nn.Module):
    """Frames to mel magnitudes, by a two-stage DFT and a dense filterbank."""

    def __init__(self, n_fft: int, n_mels: int, f_max: float | None) -> None:
        super().__init__()
        self.n_fft, self.n_mels = n_fft, n_mels
        # A window usually fills a quarter of the FFT or less, and the radix is chosen for that.
        self.dft = RealDFT(n_fft, radix=RealDFT(n_fft, max(n_fft // 4, 1)).radix)
        edges = None if f_max is None else mel_edges(n_mels, 0.0, f_max, "slaney").float()
        self.edges: Tensor | None
        self.register_buffer("edges", edges, persistent=False)

    def prepare(self, sample_rate: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        """The arguments of `forward` that depend on the rate alone: here, the filterbank."""
        return (self.filterbank(self.dft.bins, self.dft.counted, sample_rate),)

    def filterbank(self, bins: Tensor, counted: Tensor, sample_rate: Tensor) -> Tensor:
        """Weights `[n_mels, K]` for DFT bins `[K]`; zero for those not `counted`."""
        edges = _edges_to_nyquist(self.n_mels, sample_rate) if self.edges is None else self.edges
        frequencies = bins.float() * (sample_rate.float() / self.n_fft)
        return mel_filterbank(torch.where(counted, frequencies, 0.0), edges, "slaney")

    def forward(self, rows: Tensor, hann: Tensor, *prepared: Tensor) -> Tensor:
        """`[frames, span, hop]` and the window `[span * hop]` -> `[frames, n_mels]`."""
        (filterbank,) = prepared
        # Not a bare product: past the window may lie a batch's padding, and that may be NaN.
        frames = torch.where(hann > 0, rows.flatten(1) * hann, 0.0).T
        real, imaginary = self.dft.unordered(frames[None, : self.n_fft])
        return (filterbank @ (real * real + imaginary * imaginary).sqrt()[0]).T


def _mirror(
    waveform: Tensor, lengths: Tensor, before: Tensor, after: Tensor, total: Tensor
) -> Tensor:
    """Mirror each clip at its start and at its own end, and fill up to `[B, total]`."""
    batch, samples = waveform.shape
    head = (before - torch.arange(run_time_size(before))).clamp(max=samples - 1)
    filler = waveform.new_zeros(batch, run_time_size(total - before - samples))
    signal = torch.cat([waveform.index_select(1, head), waveform, filler], dim=1)
    steps, ends = torch.arange(run_time_size(after)), lengths[:, None]
    tail = waveform.gather(1, (ends - 2 - steps).clamp(min=0))
    return signal.scatter(1, before + ends + steps, tail)


def _edges_to_nyquist(n_mels: int, sample_rate: Tensor) -> Tensor:
    """`mel_edges` from 0 Hz to half a run-time rate, with frequencies in units of 1 kHz."""
    log_step = math.log(6.4) / 27
    nyquist = sample_rate / 2000
    top = torch.where(nyquist < 1, 15 * nyquist, 15 + nyquist.log() / log_step)
    mels = top * torch.arange(n_mels + 2) / (n_mels + 1)
    return 1000 * torch.where(mels < 15, mels / 15, ((mels - 15) * log_step).exp())
