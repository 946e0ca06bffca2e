"""The mel spectrogram."""

import torch
from torch import Tensor, nn

from speechzoo_models.layers.mel import MelNorm, MelScale, mel_edges, mel_filterbank
from speechzoo_models.layers.stft import STFT, Padding, PadMode

__all__ = ["MelSpectrogram"]


class MelSpectrogram(nn.Module):
    """An exportable ``torchaudio.transforms.MelSpectrogram``, with its mel defaults.

    For librosa's, pass ``mel_scale="slaney", norm="slaney", pad_mode="constant"``. ``power`` is 1
    for magnitudes and 2 for energies. The framing arguments are those of `STFT`. A model's own
    constants load into ``stft.window`` and ``filterbank``, ``[n_mels, n_fft // 2 + 1]``.
    For an odd ``n_fft`` the filterbank is librosa's: torchaudio puts the last bin at Nyquist.
    """

    filterbank: Tensor

    def __init__(
        self,
        sample_rate: int,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        *,
        n_mels: int = 128,
        f_min: float = 0.0,
        f_max: float | None = None,
        mel_scale: MelScale = "htk",
        norm: MelNorm = None,
        power: float = 2.0,
        window: Tensor | None = None,
        padding: Padding = "center",
        pad_mode: PadMode = "reflect",
    ) -> None:
        super().__init__()
        if power <= 0:
            raise ValueError(f"power must be positive, but is {power}.")
        if hop_length is None:
            hop_length = (win_length or (n_fft if window is None else len(window))) // 2
        self.power = power
        self.stft = STFT(
            n_fft, hop_length, win_length, window=window, padding=padding, pad_mode=pad_mode
        )
        frequencies = torch.arange(n_fft // 2 + 1, dtype=torch.float64) * sample_rate / n_fft
        edges = mel_edges(n_mels, f_min, sample_rate / 2 if f_max is None else f_max, mel_scale)
        self.register_buffer("filterbank", mel_filterbank(frequencies, edges, norm).float())

    def forward(self, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """``[..., samples]`` -> ``[..., n_mels, T]``; ``lengths`` is as for `STFT`."""
        real, imaginary = self.stft(waveform, lengths)
        spectrum: Tensor = real * real + imaginary * imaginary
        if self.power == 1:
            spectrum = spectrum.sqrt()
        elif self.power != 2:
            spectrum = spectrum.pow(self.power / 2)
        return self.filterbank @ spectrum
