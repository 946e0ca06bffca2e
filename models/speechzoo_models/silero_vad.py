"""Silero VAD at 16 kHz: the probability of speech in every 32 ms frame.

Origin: https://github.com/snakers4/silero-vad. Weights: MIT licence, Silero Team.

Departures from the original, none of which changes a result:

- The original takes one frame a call. Here all frames pass the spectrum and the encoder together,
  and one LSTM node walks over them.
- What the original keeps inside the module between calls is one `state` input and output.
- The encoder convolves at most four steps, too few for a convolution kernel to get up to speed.
  Each layer is written as matrix products over all frames instead.
- The original's separate 8 kHz network is left out.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.layers.lstm import LSTM

__all__ = ["SileroVad"]


class ShortConv(nn.Conv1d):
    """A zero-padded convolution of width three over a few steps, each held as its own matrix."""

    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__(in_channels, out_channels, kernel_size=3, stride=stride, padding=1)

    def over_steps(self, steps: list[Tensor]) -> list[Tensor]:
        """Steps of `[rows, in_channels]` -> steps of `[rows, out_channels]`."""
        outputs = []
        for centre in range(0, len(steps), self.stride[0]):
            first, stop = max(centre - 1, 0), min(centre + 2, len(steps))
            taps = self.weight[:, :, first - centre + 1 : stop - centre + 1]  # none on the padding
            matrix = taps.transpose(1, 2).flatten(1)  # [out_channels, taps * in_channels]
            outputs.append(functional.linear(torch.cat(steps[first:stop], 1), matrix, self.bias))
        return outputs


class SileroVad(Network):
    """Magnitude spectrum, a convolutional encoder within each frame, and an LSTM across frames."""

    basis: Tensor

    def __init__(
        self,
        frame_samples: int,
        context_samples: int,
        fft_size: int,
        hop: int,
        channels: Sequence[int],
        strides: Sequence[int],
        hidden_size: int,
    ) -> None:
        super().__init__()
        self.frame_samples = frame_samples
        self.context_samples = context_samples
        self.fft_size = fft_size
        self.hop = hop
        self.hidden_size = hidden_size
        self.state_size = 2 * hidden_size + context_samples
        bins = fft_size // 2 + 1
        self.register_buffer("basis", torch.zeros(2 * bins, fft_size))  # real rows, then imaginary
        self.encoder = nn.ModuleList(
            ShortConv(*sizes) for sizes in zip([bins, *channels], channels, strides, strict=False)
        )
        self.rnn = LSTM(channels[-1], hidden_size)
        self.output = nn.Linear(hidden_size, 1)

    def forward(self, waveform: Tensor, lengths: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`[batch, samples]`, `[batch]` and `[batch, state]` -> `[batch, frames]` and the state."""
        size, context_size = self.frame_samples, self.context_samples
        hidden, cell, context = state.split([self.hidden_size, self.hidden_size, context_size], 1)

        batch, samples = waveform.shape
        count = (samples + size - 1) // size
        frames = functional.pad(waveform, (0, count * size - samples)).reshape(batch, count, size)
        remaining = lengths[:, None] - size * torch.arange(count)  # samples from each frame on
        frames = torch.where(torch.arange(size) < remaining[:, :, None], frames, 0.0)

        tails = frames[:, :, -context_size:]
        contexts = torch.cat([context[:, None], tails], 1)[:, :-1]
        features = self.encode(torch.cat([contexts, frames], 2).flatten(0, 1))

        outputs, (hidden, cell) = self.rnn(
            features.reshape(batch, count, -1),
            (lengths + size - 1) // size,
            (hidden[None], cell[None]),
        )
        probabilities = self.output(outputs.relu()).sigmoid()[:, :, 0]

        is_last = (remaining > 0) & (remaining <= size)
        context = torch.where(is_last[:, :, None], tails, 0.0).sum(1)
        next_state = torch.cat([hidden[0], cell[0], context], 1)
        return torch.where(remaining > 0, probabilities, 0.0), next_state

    def encode(self, frames: Tensor) -> Tensor:
        """`[rows, context + frame samples]` -> `[rows, channels]`."""
        mirrored = frames[:, -self.context_samples - 1 : -1].flip(1)
        frames = torch.cat([frames, mirrored], 1)
        real, imaginary = self.basis.chunk(2)
        steps = []
        for start in range(0, frames.shape[1] - self.fft_size + 1, self.hop):
            window = frames[:, start : start + self.fft_size]
            cosines, sines = functional.linear(window, real), functional.linear(window, imaginary)
            steps.append((cosines * cosines + sines * sines).sqrt())
        for conv in self.encoder:
            assert isinstance(conv, ShortConv)
            steps = [step.relu() for step in conv.over_steps(steps)]
        return steps[0]

    def graphs(self) -> list[GraphSpec]:
        return [self.graph("model")]

    def graph(self, name: str) -> GraphSpec:
        """The one graph, under a name of the caller's choice so that other bundles can carry it."""
        size = self.frame_samples
        samples = 5 * size + 100
        inputs = (
            Input(
                "waveform",
                torch.zeros(3, samples),
                ("batch", "samples"),
                "Mono audio at 16 kHz, from -1 to 1.",
            ),
            Input(
                "lengths",
                torch.tensor([samples, samples - size, size]),
                ("batch",),
                "Samples in each item, at least 1. A last, partial frame is filled with zeros.",
            ),
            Input(
                "state",
                torch.zeros(3, self.state_size),
                ("batch", self.state_size),
                f"{self.state_size} zeros at the start of a recording, else the last next_state.",
            ),
        )
        outputs = (
            Output(
                "probabilities",
                ("batch", "frames"),
                f"Probability of speech in each frame of {size} samples; 0 past an item's length.",
            ),
            Output(
                "next_state",
                ("batch", self.state_size),
                f"The state to continue with, if the length was a multiple of {size}.",
            ),
        )
        return GraphSpec(name, self, inputs, outputs, {"sample_rate": "16000"})
