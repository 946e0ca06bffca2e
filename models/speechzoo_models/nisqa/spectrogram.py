"""NISQA's log-mel spectrogram, at a sample rate that is known only at run time.

The original fixes the hop and the window in seconds and the FFT in samples, and never resamples.
So the framing, the window and the filterbank all follow from the rate, inside the graph.

An exported `stft` or `unfold` fixes its hop. Here the signal is reshaped into *rows* of one hop
instead. Frame `i` is the few rows from row `i` on, times a window that is zero past its end.
"""

import math

import torch
from torch import Tensor, nn

from speechzoo_models.layers.dft import RealDFT
from speechzoo_models.layers.mel import mel_edges, mel_filterbank, slaney_edges_up_to
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import map_windows
from speechzoo_models.nisqa.config import SpectrogramConfig

__all__ = ["LogMelSpectrogram", "MelBands"]

_FLOOR = 1e-4  # of a magnitude: the original's `amin`
_RANGE_DB = 80.0  # below a clip's loudest value: the original's `top_db`
_FRAMES_PER_CHUNK = 64  # with fewer, onnxruntime keeps each elementwise pass on one thread


class LogMelSpectrogram(nn.Module):
    """librosa's centred, mirrored, magnitude mel spectrogram in decibels, for a padded batch."""

    def __init__(self, config: SpectrogramConfig) -> None:
        super().__init__()
        self.config = config
        # In float64, as in the original, so that the products round down to the same integers.
        seconds = torch.tensor([config.hop_seconds, config.window_seconds], dtype=torch.float64)
        self.seconds = nn.Buffer(seconds, persistent=False)
        self.bands = MelBands(config.n_fft)
        # With an `f_max`, the bands are fixed, and those above the Nyquist frequency stay empty.
        f_max = config.f_max
        edges = None if f_max is None else mel_edges(config.n_mels, 0.0, f_max, "slaney").float()
        self.edges: Tensor | None
        self.register_buffer("edges", edges, persistent=False)

    def forward(
        self, waveform: Tensor, lengths: Tensor, sample_rate: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As `NisqaModel`'s inputs -> decibels `[B, F, n_mels]`, and each clip's frames `[B]`."""
        n_fft = self.config.n_fft
        hop, window = (self.seconds * sample_rate.double()).long().unbind()  # in samples
        # librosa pads each end by `n_fft // 2`, which is a sample short of a frame if n_fft is odd.
        frame_counts = 1 + (lengths - n_fft % 2) // hop
        # A window that overflows the FFT gives no valid frame, rather than a wrong one.
        frame_counts = torch.where(window > n_fft, 0, frame_counts)
        window = window.clamp(max=n_fft)

        mel = self.mel_magnitudes(waveform, lengths, sample_rate, hop, window)

        # Frames past a clip's end are silenced, so that none can count as its loudest.
        within_clip = torch.arange(mel.shape[1])[:, None] < frame_counts[:, None, None]
        mel = torch.where(within_clip, mel, 0.0)
        decibels = 20 * mel.clamp(min=_FLOOR).log10()
        loudest = decibels.amax((1, 2), keepdim=True)
        return decibels.maximum(loudest - _RANGE_DB), frame_counts

    def mel_magnitudes(
        self, waveform: Tensor, lengths: Tensor, sample_rate: Tensor, hop: Tensor, window: Tensor
    ) -> Tensor:
        """`[B, F, n_mels]`, for a `hop` and `window` in samples. F exceeds any clip's frames."""
        batch, samples = waveform.shape
        n_fft = self.config.n_fft

        # A row for each frame to start at, and then those that the last frame reaches into.
        # At 16 kHz, the hop is 160 samples and the window 320: a frame is two rows of 160.
        rows_per_frame = run_time_size((window + hop - 1) // hop)  # rounded up
        rows_per_clip = run_time_size(samples // hop + 1 + rows_per_frame)

        # librosa centres the window in the FFT, and the first FFT on the first sample.
        before = n_fft // 2 - (n_fft - window) // 2  # samples of a window before its centre
        after = window - before
        signal = _mirror_ends(waveform, lengths, before, after, total=rows_per_clip * hop)
        rows = signal.reshape(batch * rows_per_clip, run_time_size(hop))

        hann = _hann(window, padded_to=rows_per_frame * rows.shape[1])
        bin_hertz = sample_rate.float() / n_fft  # from one bin of the DFT to the next
        tables = self.bands.prepare(self.band_edges(sample_rate), bin_hertz, window)

        starts = torch.arange(rows.shape[0])  # a frame starts at every row
        mel = map_windows(
            self.bands, rows, starts, rows_per_frame, _FRAMES_PER_CHUNK, hann, *tables
        )
        return mel.reshape(batch, rows_per_clip, self.config.n_mels)

    def band_edges(self, sample_rate: Tensor) -> Tensor:
        """The corners of the mel bands in hertz."""
        if self.edges is None:
            return slaney_edges_up_to(self.config.n_mels, sample_rate / 2)
        return self.edges


class MelBands(nn.Module):
    """Frames to mel magnitudes: `filterbank @ rfft(frames * hann, n_fft).abs()`.

    librosa centres the window in the FFT, and here it is at the start. That moves only the phases.
    """

    def __init__(self, n_fft: int) -> None:
        super().__init__()
        self.n_fft = n_fft
        # The DFT must take frames of any length. But a window usually fills a quarter of it or
        # less, so it gets the radix that is cheapest for such frames.
        radix = RealDFT(n_fft, frame_length=max(n_fft // 4, 1)).radix
        self.dft = RealDFT(n_fft, radix=radix)

    def prepare(self, edges: Tensor, bin_hertz: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        """The arguments of `forward` that all frames share: here, only the filterbank.

        `window`, its length in samples, is used only by this class's counterpart in `fast.py`.
        """
        # The DFT gives its bins out of order, and some twice. The filterbank's columns follow that
        # order, and a repeated bin is put at 0 Hz, where no band gives it any weight.
        frequencies = torch.where(self.dft.counted, self.dft.bins, 0).float() * bin_hertz
        return (mel_filterbank(frequencies, edges, "slaney"),)

    def forward(self, rows: Tensor, hann: Tensor, filterbank: Tensor) -> Tensor:
        """`[frames, rows_per_frame, hop]` -> `[frames, n_mels]`."""
        # Not a bare product: past the window may lie a batch's padding, and that may be NaN.
        frames = torch.where(hann > 0, rows.flatten(1) * hann, 0.0).T  # [samples, frames]
        frames = frames[None, : self.n_fft]  # a batch of one; only zeros are cut off
        real, imaginary = self.dft.unordered(frames)
        magnitudes = (real * real + imaginary * imaginary).sqrt()[0]  # [bins, frames]
        return (filterbank @ magnitudes).T


def _hann(length: Tensor, padded_to: int) -> Tensor:
    """A periodic Hann window of `length` samples, and then zeros."""
    n = torch.arange(padded_to)
    return torch.where(n < length, torch.sin(math.pi * (n / length)).square(), 0.0)


def _mirror_ends(
    waveform: Tensor, lengths: Tensor, before: Tensor, after: Tensor, total: Tensor
) -> Tensor:
    """Mirror `before` samples at each clip's start and `after` at its own end -> `[B, total]`."""
    batch, samples = waveform.shape

    # All clips start together. The mirror leaves out the sample at the edge: ..., 2, 1 | 0, 1, ...
    head_indices = before - torch.arange(run_time_size(before))
    head = waveform.index_select(1, head_indices.clamp(max=samples - 1))
    filler = waveform.new_zeros(batch, run_time_size(total - before - samples))
    signal = torch.cat([head, waveform, filler], dim=1)

    # Each clip ends at its own place, so its mirrored tail is written over what follows it there.
    steps = torch.arange(run_time_size(after))
    ends = lengths[:, None]
    tail_indices = ends - 2 - steps  # backwards from the last sample but one
    tail = waveform.gather(1, tail_indices.clamp(min=0))
    return signal.scatter(1, before + ends + steps, tail)
