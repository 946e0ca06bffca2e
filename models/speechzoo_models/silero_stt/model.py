"""Silero STT: a waveform to the probability of each label in every frame.

Origin: https://github.com/snakers4/silero-models, which has TorchScript files, and neither source
nor a paper. Weights: CC BY-NC-SA 4.0, Silero Team.

    waveform -> magnitude spectrum -> logarithm, less the clip's level -> convolutional blocks,
    which lower the frame rate -> transformer layers -> 1x1 convolution to the labels -> softmax

The blocks differ between releases, so the converter lists them from each file (`specs.py`), and
`layers.py` has one class for each kind.

Departures from the original:

- The STFT is two matrix products, and batch normalisation is folded into the convolutions.
- Frames that a later stride would drop are not computed (`fast.py`).
- The original lets a batch's padding into its averages and its attention, so a clip's text
  depends on its neighbours. Here `lengths` makes each item what the original gives for it alone.
- The zeros that Silero's own loader appends to a short clip are appended inside the graph.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import STFT
from speechzoo_models.layers.layout import channels_last
from speechzoo_models.silero_stt.layers import Stack, length_mask, masked_mean
from speechzoo_models.silero_stt.specs import LayerSpec


class Recogniser(nn.Module):
    def __init__(
        self, stft: STFT, smoothing_taps: int, min_samples: int, layers: Sequence[LayerSpec]
    ) -> None:
        super().__init__()
        self.min_samples = min_samples
        self.stft = stft
        self.normaliser = Normaliser(smoothing_taps)
        self.layers = Stack(layers)

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[batch, samples]`, `[batch]` -> `[batch, frames, labels]` and each item's frames."""
        is_audio = torch.arange(waveform.shape[1]) < lengths[:, None]
        waveform = extend_with_zeros(waveform.where(is_audio, 0.0), self.min_samples)
        lengths = lengths.clamp(min=self.min_samples)
        magnitude = self.stft.magnitude(waveform, lengths)
        return self.from_spectrum(magnitude, self.stft.frame_count(lengths))

    def from_spectrum(self, magnitude: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The rest of `forward`, from `[batch, bins, frames]` and each item's frames."""
        mask = length_mask(frames, magnitude.shape[2])
        features = self.normaliser(magnitude, frames, mask)
        logits, mask = self.layers(features, mask)  # [batch, labels, 1, frames]
        probabilities = channels_last(logits).softmax(3) * mask.mT  # [batch, 1, frames, labels]
        return probabilities.flatten(1, 2), mask.sum((1, 2, 3)).long()


class Normaliser(nn.Module):
    """Compresses a magnitude spectrum, and subtracts one smoothed mean level from each clip."""

    GAIN = 2.0**20
    smoothing: Tensor

    def __init__(self, taps: int) -> None:
        super().__init__()
        self.register_buffer("smoothing", torch.zeros(taps))

    def forward(self, magnitude: Tensor, frames: Tensor, mask: Tensor) -> Tensor:
        """`[batch, bins, frames]`, frame counts and their mask -> `[batch, bins, 1, frames]`."""
        log_spectrum = (magnitude * self.GAIN + 1).log()
        frame_levels = log_spectrum.mean(1)  # [batch, frames]
        padded = _reflect_each_item(frame_levels, frames, margin=len(self.smoothing) // 2)
        smoothed = functional.conv1d(padded.unsqueeze(1), self.smoothing[None, None])
        clip_level = masked_mean(smoothed, mask)  # [batch, 1]
        return (log_spectrum - clip_level[:, :, None]).unsqueeze(2)


def _reflect_each_item(x: Tensor, lengths: Tensor, margin: int) -> Tensor:
    """`[batch, frames]` -> `[batch, frames + 2 * margin]`, mirrored at each item's own ends."""
    positions = torch.arange(-margin, x.shape[1] + margin)
    mirrored_at_start = positions.abs()
    last = lengths[:, None] - 1
    distance_from_last = (last - mirrored_at_start).abs()
    mirrored_at_both = last - distance_from_last
    # Far into a short item's padding, the mirror image runs out. Those frames are masked.
    return x.gather(1, mirrored_at_both.clamp(min=0))


def extend_with_zeros(waveform: Tensor, min_samples: int) -> Tensor:
    """`[batch, samples]` -> `[batch, max(samples, min_samples)]`."""
    samples = waveform.shape[1]
    missing = torch.sym_max(samples, min_samples) - samples
    return functional.pad(waveform, (0, missing))
