"""Silero VAD: the probability of speech in every 32 ms frame.

There is no paper; the origin is https://github.com/snakers4/silero-vad, versions 5 and 6. Weights:
MIT licence, Silero Team. It has two networks of this form, for 16 and for 8 kHz. At 16 kHz:

    1. Frames      512 samples, after the 64 before them
    2. `Encoder`   a magnitude spectrum of 4 steps, and four convolutions down to 128 features
    3. Decoder     an LSTM across the frames, and one probability from each of its outputs

Departures from the original, none of which changes a result:

- The original takes one frame a call. Here all frames pass the encoder together, and one LSTM
  node walks over them.
- What the original keeps inside the module between calls is one `state` input and output.
- The original chooses a network by the sample rate. Here each is a graph of its own.
"""

import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.lstm import LSTM

__all__ = ["Encoder", "VadConfig", "VadModel"]


class VadConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The hyperparameters of one network."""

    frame_samples: int
    context_samples: int  # of the frame before
    fft_size: int
    hop: int
    channels: tuple[int, int, int, int]
    strides: tuple[int, int, int, int]
    hidden_size: int

    @property
    def state_size(self) -> int:
        """The LSTM's hidden and cell states, and the context of the next frame."""
        return 2 * self.hidden_size + self.context_samples


class VadModel(nn.Module):
    """One network, from a padded batch of waveforms to each frame's probability."""

    def __init__(self, config: VadConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.rnn = LSTM(config.channels[-1], config.hidden_size)
        self.output = nn.Conv1d(config.hidden_size, 1, kernel_size=1)

    def forward(self, waveform: Tensor, lengths: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, samples]`, `[B]` and `[B, state_size]` -> `[B, frames]` and the next state."""
        size, context_size = self.config.frame_samples, self.config.context_samples
        hidden_size = self.config.hidden_size
        hidden, cell, context = state.split([hidden_size, hidden_size, context_size], dim=1)

        # Whole frames, with zeros past each item's length.
        batch, samples = waveform.shape
        count = (samples + size - 1) // size
        frames = functional.pad(waveform, (0, count * size - samples)).reshape(batch, count, size)
        remaining = lengths[:, None] - size * torch.arange(count)  # samples from each frame on
        frames = torch.where(torch.arange(size) < remaining[:, :, None], frames, 0.0)
        within_item = remaining > 0
        frame_counts = within_item.sum(1)

        # Each frame's context is the end of the frame before it.
        contexts = torch.cat([context[:, None], frames[:, :, -context_size:]], dim=1)
        windows = torch.cat([contexts[:, :-1], frames], dim=2)
        features = self.encoder(windows.flatten(0, 1)).reshape(batch, count, -1)

        x, (hidden, cell) = self.rnn(features, frame_counts, (hidden[None], cell[None]))
        logits = functional.linear(x.relu(), self.output.weight[:, :, 0], self.output.bias)
        probabilities = torch.where(within_item, logits.squeeze(2).sigmoid(), 0.0)

        last = frame_counts[:, None, None].expand(-1, 1, context_size)
        next_context = contexts.gather(1, last).squeeze(1)
        return probabilities, torch.cat([hidden[0], cell[0], next_context], dim=1)


class Encoder(nn.Module):
    """Each frame, on its own, to one vector."""

    def __init__(self, config: VadConfig) -> None:
        super().__init__()
        self.config = config
        bins = config.fft_size // 2 + 1
        channels, strides = config.channels, config.strides
        # A windowed Fourier basis, which the original stores: real rows, then imaginary ones.
        self.basis = nn.Buffer(torch.zeros(2 * bins, 1, config.fft_size))
        self.conv0 = nn.Conv1d(bins, channels[0], 3, strides[0], padding=1)
        self.conv1 = nn.Conv1d(channels[0], channels[1], 3, strides[1], padding=1)
        self.conv2 = nn.Conv1d(channels[1], channels[2], 3, strides[2], padding=1)
        self.conv3 = nn.Conv1d(channels[2], channels[3], 3, strides[3], padding=1)

    def forward(self, windows: Tensor) -> Tensor:
        """`[N, context and frame samples]` -> `[N, channels]`. The comments give 16 kHz."""
        x = functional.pad(windows[:, None], (0, self.config.context_samples), mode="reflect")
        real, imaginary = functional.conv1d(x, self.basis, stride=self.config.hop).chunk(2, dim=1)
        x = (real * real + imaginary * imaginary).sqrt()  # [N, 129, 4]
        x = self.conv0(x).relu()  # [N, 128, 4]
        x = self.conv1(x).relu()  # [N, 64, 2]
        x = self.conv2(x).relu()  # [N, 64, 1]
        x = self.conv3(x).relu()  # [N, 128, 1]
        features: Tensor = x[:, :, 0]
        return features
