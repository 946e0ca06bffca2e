"""Your model as you trained it: it estimates a clip's signal-to-noise ratio in decibels.

Train it for a few seconds with: python examples/own_model/snr_original.py snr.pt
"""

import sys

import torch
from torch import Tensor, nn

from speechzoo.audio import builtin_speech, read_audio, resample

SAMPLE_RATE = 16000


class SnrEstimator(nn.Module):
    def __init__(self, n_fft: int = 256, channels: int = 16) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(n_fft))
        self.conv = nn.Conv1d(n_fft // 2 + 1, channels, 3, padding=1)
        self.out = nn.Linear(channels, 1)

    def forward(self, waveform: Tensor) -> Tensor:
        """``[batch, samples]`` -> ``[batch]``."""
        spectrum = torch.stft(waveform, len(self.window), window=self.window, return_complex=True)
        level = (spectrum.abs() + 1e-3).log()
        level = level - level.mean((1, 2), keepdim=True)
        return 10 * self.out(self.conv(level).relu().mean(2)).squeeze(1)


def speech() -> Tensor:
    audio = read_audio(builtin_speech())
    return torch.tensor(resample(audio.samples, audio.sample_rate, SAMPLE_RATE))


def add_noise(clips: Tensor, snr: Tensor) -> Tensor:
    return clips + torch.randn_like(clips) * (clips.std(1) * 10 ** (-snr / 20))[:, None]


def train(steps: int = 150, batch: int = 8) -> SnrEstimator:
    torch.manual_seed(0)
    model, clips = SnrEstimator(), speech().unfold(0, SAMPLE_RATE, 1000)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(steps):
        snr = 30 * torch.rand(batch)
        noisy = add_noise(clips[torch.randint(len(clips), (batch,))], snr)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(noisy), snr).backward()
        optimizer.step()
    return model


if __name__ == "__main__":
    torch.save(train().state_dict(), sys.argv[1] if len(sys.argv) > 1 else "snr.pt")
