"""Vocos, a vocoder that predicts a spectrum and inverts it.

Paper: Siuzdak, "Vocos: Closing the gap between time-domain and Fourier-based neural vocoders for
high-quality audio synthesis", arXiv:2306.00814. Origin: https://github.com/gemelo-ai/vocos.
The code and its author's weights are under the MIT licence.

Departures from the original, none of which changes the result:

- The STFT and its inverse are real matrix products, so the graphs take and return audio.
- Channels stay on the last axis.
- Padding frames are masked before every convolution and left out of the window envelope.
- Every item of a batch has its own bandwidth.
- The same layers also run chunk by chunk, with their context carried as state; see `timeline`.

Shapes are B items, T frames, C input channels and D features of the backbone.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import ISTFT, STFT
from speechzoo_models.vocos.config import PACKAGE_MEL_FLOOR, CodecConfig, MelConfig, Padding
from speechzoo_models.vocos.resnet import ResNetBackbone
from speechzoo_models.vocos.timeline import Chunk, Clip, Convolution, Timeline, frame_mask

_KERNEL_SIZE = 7
_NORM_EPSILON = 1e-6
_MAX_MAGNITUDE = 100.0


class LogMel(nn.Module):
    """The features of the mel models. The window and the filterbank come with the weights."""

    filterbank: Tensor

    def __init__(self, config: MelConfig, hop_length: int, bands: int) -> None:
        super().__init__()
        self.stft = STFT(config["n_fft"], hop_length, padding=config["padding"])
        self.register_buffer("filterbank", torch.zeros(config["n_fft"] // 2 + 1, bands))
        self.floor = config.get("floor", PACKAGE_MEL_FLOOR)

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, samples]`, `[B]` -> `[B, C, T]` and each item's frames `[B]`."""
        mel = self.filterbank.T @ self.stft.magnitude(waveform, lengths)
        return mel.clamp(min=self.floor).log(), self.stft.frame_count(lengths)


class Codebooks(nn.Module):
    """The features of the EnCodec model: the sum of one row from each residual codebook."""

    def __init__(self, config: CodecConfig, channels: int) -> None:
        super().__init__()
        self.size = config["codebook_size"]
        rows = max(config["codebooks"]) * self.size
        self.codebook_weights = nn.Parameter(torch.zeros(rows, channels))

    def forward(self, codes: Tensor) -> Tensor:
        """`[B, codebooks, T]` -> `[B, T, C]`."""
        first_rows = torch.arange(codes.shape[1], device=codes.device) * self.size
        vectors = functional.embedding(codes + first_rows[:, None], self.codebook_weights)
        return vectors.sum(dim=1)


class LayerNorm(nn.LayerNorm):
    """The norm of the mel models, which have no bandwidths."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim, _NORM_EPSILON)

    def forward(self, x: Tensor, bandwidth_id: Tensor | None = None) -> Tensor:
        """`[B, T, D]` -> `[B, T, D]`."""
        return super().forward(x)


class AdaLayerNorm(nn.Module):
    """A layer norm with a scale and a shift for each bandwidth."""

    def __init__(self, dim: int, bandwidths: int) -> None:
        super().__init__()
        self.dim = dim
        self.scale = nn.Embedding(bandwidths, dim)
        self.shift = nn.Embedding(bandwidths, dim)

    def forward(self, x: Tensor, bandwidth_id: Tensor) -> Tensor:
        """`[B, T, D]`, `[B]` -> `[B, T, D]`."""
        scale: Tensor = self.scale(bandwidth_id[:, None])
        shift: Tensor = self.shift(bandwidth_id[:, None])
        return functional.layer_norm(x, [self.dim], eps=_NORM_EPSILON) * scale + shift


class ConvNeXtBlock(nn.Module):
    """A depthwise convolution, then an inverted bottleneck on each frame."""

    def __init__(self, dim: int, intermediate_dim: int, bandwidths: int | None) -> None:
        super().__init__()
        self.dwconv = Convolution(dim, dim, _KERNEL_SIZE, groups=dim)
        self.norm = AdaLayerNorm(dim, bandwidths) if bandwidths else LayerNorm(dim)
        self.pwconv1 = nn.Linear(dim, intermediate_dim)
        self.pwconv2 = nn.Linear(intermediate_dim, dim)
        self.gamma = nn.Parameter(torch.ones(dim))

    def forward(self, x: Tensor, timeline: Timeline, bandwidth_id: Tensor | None) -> Tensor:
        """`[B, T, D]` -> `[B, T, D]`."""
        branch = timeline.convolve(self.dwconv, x)
        branch = self.norm(branch, bandwidth_id)
        branch = self.bottleneck(branch, timeline)
        return timeline.align(x, self.dwconv.reach) + branch

    def bottleneck(self, x: Tensor, timeline: Timeline) -> Tensor:
        """`[B, T, D]` -> `[B, T, D]`. A faster block may choose its kernels by the timeline."""
        x = functional.gelu(self.pwconv1(x))
        update: Tensor = self.pwconv2(x)
        return self.gamma * update


class ConvNeXtBackbone(nn.Module):
    """The backbone of every published model."""

    def __init__(
        self, channels: int, dim: int, blocks: list[ConvNeXtBlock], bandwidths: int | None
    ) -> None:
        super().__init__()
        self.embed = Convolution(channels, dim, _KERNEL_SIZE)
        self.norm = AdaLayerNorm(dim, bandwidths) if bandwidths else LayerNorm(dim)
        self.convnext = nn.ModuleList(blocks)
        self.final_layer_norm = LayerNorm(dim)

    def forward(self, x: Tensor, timeline: Timeline, bandwidth_id: Tensor | None) -> Tensor:
        """`[B, T, C]` -> `[B, T, D]`."""
        x = timeline.convolve(self.embed, x)
        x = self.norm(x, bandwidth_id)
        for block in self.convnext:
            x = block(x, timeline, bandwidth_id)
        normalised: Tensor = self.final_layer_norm(x)
        return normalised


class ISTFTHead(nn.Module):
    """Predicts a log magnitude and a phase for every bin, and inverts that spectrum."""

    def __init__(self, dim: int, n_fft: int, hop_length: int, padding: Padding) -> None:
        super().__init__()
        self.bins = n_fft // 2 + 1
        self.out = nn.Linear(dim, 2 * self.bins)
        self.istft = ISTFT(n_fft, hop_length, padding=padding)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        """`[B, T, D]` -> `[B, samples]`."""
        log_magnitude, phase = self.out(x).mT.split(self.bins, dim=1)  # each [B, bins, T]
        magnitude = log_magnitude.exp().clamp(max=_MAX_MAGNITUDE)
        return timeline.invert(self.istft, magnitude * phase.cos(), magnitude * phase.sin())


class Vocos(nn.Module):
    """Log-mel features, or EnCodec codes, to audio.

    Args:
        intermediate_dim: The width inside a ConvNeXt block; None for the ResNet backbone.
        num_layers: Blocks in the backbone.
        mel: The features of a mel model.
        codec: Those of an EnCodec model.

    Attributes:
        reach: How many frames the backbone looks each way.
    """

    block_class: type[ConvNeXtBlock] = ConvNeXtBlock

    def __init__(
        self,
        *,
        sample_rate: int,
        input_channels: int,
        backbone: Literal["convnext", "resnet"],
        dim: int,
        intermediate_dim: int | None,
        num_layers: int,
        n_fft: int,
        hop_length: int,
        padding: Padding,
        mel: MelConfig | None = None,
        codec: CodecConfig | None = None,
    ) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        self.input_channels = input_channels
        self.padding = padding
        self.mel = mel
        self.codec = codec

        self.feature_extractor: LogMel | Codebooks
        if mel and not codec:
            self.feature_extractor = LogMel(mel, hop_length, input_channels)
        elif codec and not mel:
            self.feature_extractor = Codebooks(codec, input_channels)
        else:
            raise ValueError("Give exactly one of mel and codec.")

        self.backbone: ConvNeXtBackbone | ResNetBackbone
        if backbone == "convnext" and intermediate_dim:
            bandwidths = codec["conditions"] if codec else None
            blocks = [
                self.block_class(dim, intermediate_dim, bandwidths) for _ in range(num_layers)
            ]
            self.backbone = ConvNeXtBackbone(input_channels, dim, blocks, bandwidths)
        elif backbone == "resnet":
            self.backbone = ResNetBackbone(input_channels, dim, num_layers)
        else:
            raise ValueError("The backbone is 'convnext', with an intermediate_dim, or 'resnet'.")

        self.head = ISTFTHead(dim, n_fft, hop_length, padding)
        self.reach = sum(part.reach for part in self.modules() if isinstance(part, Convolution))

    def forward(
        self, frames: Tensor, lengths: Tensor, bandwidth_id: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Features or codes `[B, C, T]` -> `[B, samples]` and each item's samples `[B]`."""
        clip = Clip(lengths, frames.shape[2])
        waveform = self._decode(frames, lengths, bandwidth_id, clip)
        return waveform, self.head.istft.sample_count(lengths)

    def step(
        self,
        frames: Tensor,
        lengths: Tensor,
        state: Tensor | None,
        bandwidth_id: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The next `[B, C, T]` of a stream -> `[B, T * hop_length]` and the next state."""
        overlapping_frames = self.head.istft.span - 1
        chunk = Chunk(lengths, frames.shape[2], state, memory=self.reach + overlapping_frames)
        waveform = self._decode(frames, lengths, bandwidth_id, chunk)
        return waveform, chunk.next_state()

    def _decode(
        self, frames: Tensor, lengths: Tensor, bandwidth_id: Tensor | None, timeline: Timeline
    ) -> Tensor:
        # Selected, not multiplied: padding may hold anything, NaN and invalid codes included.
        present = frame_mask(lengths, frames.shape[2])
        frames = frames.where(present[:, None], 0)
        x = self.feature_extractor(frames) if self.codec else frames.mT  # [B, T, C]
        x = self.backbone(x, timeline, bandwidth_id)
        waveform: Tensor = self.head(x, timeline)
        return waveform
