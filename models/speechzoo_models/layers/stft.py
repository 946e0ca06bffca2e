"""The short-time Fourier transform and its inverse, with real tensors and constant windows."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.dft import InverseRealDFT, RealDFT

__all__ = ["ISTFT", "STFT", "PadMode", "Padding"]

Padding = Literal["center", "same", "valid"]
PadMode = Literal["reflect", "constant"]

# Below this no window covers a sample. torch.istft raises there; a graph cannot, so it gives zero.
_SMALLEST_ENVELOPE = 1e-11


class _Framed(nn.Module):
    """The geometry that both directions share."""

    window: Tensor

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None,
        win_length: int | None,
        window: Tensor | None,
        padding: Padding,
    ) -> None:
        super().__init__()
        if win_length is None:
            win_length = n_fft if window is None else len(window)
        if hop_length is None:
            hop_length = n_fft // 4
        if not 0 < win_length <= n_fft or hop_length < 1:
            raise ValueError(
                "Need 0 < win_length <= n_fft and hop_length > 0, "
                f"but got {win_length=}, {n_fft=} and {hop_length=}."
            )
        if window is None:
            window = torch.hann_window(win_length, dtype=torch.float64)
        if window.shape != (win_length,):
            raise ValueError(f"The window has shape {list(window.shape)}, not [{win_length}].")
        margins = {"center": n_fft // 2, "same": (n_fft - hop_length) // 2, "valid": 0}
        if padding not in margins:
            raise ValueError(f"padding must be one of {', '.join(margins)}, not {padding!r}.")
        if margins[padding] < 0:
            raise ValueError(f"'same' padding needs {hop_length=} to be at most {n_fft=}.")

        self.n_fft, self.hop_length, self.win_length = n_fft, hop_length, win_length
        self.margin = margins[padding]  # samples added to, or trimmed from, each end
        self.offset = (n_fft - win_length) // 2  # a short window sits in the middle of the FFT
        self.span = -(-win_length // hop_length)  # hops that one window touches
        self.register_buffer("window", window.detach().float().clone())


class STFT(_Framed):
    """An exportable ``torch.stft``: one-sided and not normalised.

    Args:
        n_fft: Transform size, not necessarily a power of two.
        hop_length: Samples between frames, ``n_fft // 4`` by default.
        win_length: At most ``n_fft``, which is the default.
        window: ``[win_length]``; a periodic Hann window by default. It is in the state dict.
        padding: Each end gains ``n_fft // 2`` samples (``center``), ``(n_fft - hop_length) // 2``
            (``same``) or none (``valid``, torch's ``center=False``).
        pad_mode: What those samples hold. To reflect, the input must be longer than the padding.
    """

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        *,
        window: Tensor | None = None,
        padding: Padding = "center",
        pad_mode: PadMode = "reflect",
    ) -> None:
        super().__init__(n_fft, hop_length, win_length, window, padding)
        if pad_mode not in ("reflect", "constant"):
            raise ValueError(f"pad_mode must be 'reflect' or 'constant', not {pad_mode!r}.")
        self.pad_mode = pad_mode
        self.dft = RealDFT(n_fft, self.win_length, offset=self.offset)

    def forward(self, waveform: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """``[..., samples]`` -> real and imaginary parts, each ``[..., n_fft // 2 + 1, T]``.

        With ``lengths`` ``[...]``, each item is padded at its own end, and its first
        `frame_count` frames are those it would have alone. Later frames mean nothing.
        """
        batch = waveform.shape[:-1]
        padded = self._pad(_one_batch_axis(waveform, 1), lengths)
        real, imaginary = self.dft(self._frames(padded) * self.window[:, None])
        return _batch_axes(real, batch), _batch_axes(imaginary, batch)

    def magnitude(self, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """``[..., samples]`` -> ``[..., n_fft // 2 + 1, T]``."""
        real, imaginary = self.forward(waveform, lengths)
        return (real * real + imaginary * imaginary).sqrt()

    def frame_count(self, lengths: Tensor) -> Tensor:
        """How many frames clips of these lengths give."""
        whole = lengths + (2 * self.margin - self.n_fft + self.hop_length)
        return whole // self.hop_length

    def _pad(self, waveform: Tensor, lengths: Tensor | None) -> Tensor:
        if not self.margin:
            return waveform
        margins = (self.margin, self.margin)
        if lengths is None:
            return functional.pad(waveform, margins, mode=self.pad_mode)
        samples, last = waveform.shape[1], _one_batch_axis(lengths, 0)[:, None] - 1
        if self.pad_mode == "constant":
            inside = torch.arange(samples, device=waveform.device) <= last
            return functional.pad(waveform.where(inside, 0.0), margins)
        index = torch.arange(-self.margin, samples + self.margin, device=waveform.device).abs()
        return waveform.gather(1, (last - (last - index).abs()).clamp(min=0))

    def _frames(self, padded: Tensor) -> Tensor:
        """``[B, samples]`` -> ``[B, win_length, T]``, from shifted views of one matrix of hops."""
        count = (padded.shape[1] - self.n_fft + self.hop_length) // self.hop_length
        columns = count + self.span - 1
        padded = functional.pad(padded, (0, self.hop_length))  # the last hop may be partial
        hops = padded.narrow(1, self.offset, columns * self.hop_length)
        hops = hops.reshape(padded.shape[0], columns, self.hop_length).transpose(1, 2)
        frames = torch.cat([hops.narrow(2, shift, count) for shift in range(self.span)], dim=1)
        return frames[:, : self.win_length] if self.win_length % self.hop_length else frames


class ISTFT(_Framed):
    """An exportable ``torch.istft``, and the inverse of `STFT` with the same arguments.

    ``T`` frames span ``(T - 1) * hop_length + n_fft`` samples, less the padding at both ends. For
    even sizes that leaves ``(T - 1) * hop_length`` (``center``) or ``T * hop_length`` (``same``).
    Samples that no window covers are zero.
    """

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        *,
        window: Tensor | None = None,
        padding: Padding = "center",
    ) -> None:
        super().__init__(n_fft, hop_length, win_length, window, padding)
        self.dft = InverseRealDFT(n_fft, self.win_length, offset=self.offset)

    def forward(self, real: Tensor, imaginary: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Two ``[..., n_fft // 2 + 1, T]`` -> ``[..., samples]``.

        With ``lengths`` ``[...]``, in frames, each item is as it would be alone, then zeros.
        """
        batch, count = real.shape[:-2], real.shape[-1]
        frames = self.frames(_one_batch_axis(real, 2), _one_batch_axis(imaginary, 2))
        if lengths is None:
            waveform = self.overlap_add(frames, frames.new_ones(1, 1, count))
            return _batch_axes(self._trim(waveform, count), batch)
        lengths = _one_batch_axis(lengths, 0)
        present = torch.arange(count, device=real.device) < lengths[:, None, None]
        waveform = self._trim(self.overlap_add(frames.where(present, 0.0), present.float()), count)
        position = torch.arange(waveform.shape[1], device=real.device)
        inside = position < self.sample_count(lengths)[:, None]
        return _batch_axes(waveform.where(inside, 0.0), batch)

    def sample_count(self, lengths: Tensor) -> Tensor:
        """How many samples clips of so many frames give."""
        return lengths * self.hop_length + (self.n_fft - self.hop_length - 2 * self.margin)

    def frames(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """The first half of `forward`: windowed frames, ``[B, win_length, T]``."""
        frames: Tensor = self.dft(real, imaginary)
        return frames * self.window[:, None]

    def overlap_add(self, frames: Tensor, present: Tensor) -> Tensor:
        """The second half, untrimmed: ``[B, (T + span - 1) * hop_length]``.

        ``present`` ``[B, 1, T]`` is 1 for a frame that exists and 0 for one that is all zeros.
        The sum is divided by the overlapped squared windows of the frames that exist.
        """
        hop, span = self.hop_length, self.span
        squares = self.window * self.window
        if missing := span * hop - self.win_length:
            frames = functional.pad(frames, (0, 0, 0, missing))
            squares = functional.pad(squares, (0, missing))
        shifts = [(shift, span - 1 - shift) for shift in range(span)]
        parts = frames.split(hop, dim=1)
        total = functional.pad(parts[0], shifts[0])
        for part, shift in zip(parts[1:], shifts[1:], strict=True):
            total = total + functional.pad(part, shift)
        covering = torch.cat([functional.pad(present, shift) for shift in shifts], dim=1)
        envelope = covering.transpose(1, 2) @ squares.reshape(span, hop)  # [B, hops, hop]
        return (total.transpose(1, 2) / envelope.clamp(min=_SMALLEST_ENVELOPE)).flatten(1)

    def _trim(self, waveform: Tensor, count: int) -> Tensor:
        start = self.margin - self.offset
        excess = self.span * self.hop_length - self.n_fft + self.margin + self.offset
        if start < 0 or excess < 0:  # the windows stop short of the ends
            waveform = functional.pad(waveform, (max(-start, 0), max(-excess, 0)))
        length = (count - 1) * self.hop_length + self.n_fft - 2 * self.margin
        return waveform.narrow(1, max(start, 0), length)


def _one_batch_axis(x: Tensor, kept: int) -> Tensor:
    """Merge all but the last ``kept`` axes. Unlike a squeeze, this exports at any size."""
    return x if x.dim() == kept + 1 else x.reshape(-1, *x.shape[x.dim() - kept :])


def _batch_axes(x: Tensor, batch: torch.Size) -> Tensor:
    return x if len(batch) == 1 else x.reshape(*batch, *x.shape[1:])
