"""The whole network, and its three graphs: ``model``, ``stream`` and ``features``."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.layers import ISTFT, MelSpectrogram
from speechzoo_models.layers.layout import channels_first
from speechzoo_models.vocos.backbones import ConvNeXtBackbone, ResNetBackbone
from speechzoo_models.vocos.timeline import Chunk, Clip, Convolution, Timeline, frame_mask

_MAX_MAGNITUDE = 100.0
_MEL_FLOOR = 1e-7
_TRACED_FRAMES = 20


class LogMel(nn.Module):
    """The features of the mel models."""

    def __init__(self, mel: MelSpectrogram) -> None:
        super().__init__()
        self.mel = mel

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """``[B, samples]``, ``[B]`` -> ``[B, channels, T]`` and each item's frames ``[B]``."""
        features = self.mel(waveform, lengths).clamp(min=_MEL_FLOOR).log()
        return features, self.mel.stft.frame_count(lengths)


class Codebooks(nn.Module):
    """EnCodec's residual codebooks, stacked. A frame is the sum of one row from each."""

    def __init__(self, count: int, size: int, channels: int) -> None:
        super().__init__()
        self.size = size
        self.weight = nn.Parameter(torch.zeros(count * size, channels))

    def forward(self, codes: Tensor) -> Tensor:
        """``[B, codebooks, T]`` -> ``[B, T, channels]``."""
        offsets = torch.arange(codes.shape[1], device=codes.device)[:, None] * self.size
        return functional.embedding(codes + offsets, self.weight).sum(dim=1)


class Head(nn.Module):
    """Predicts a log magnitude and a phase for every bin, and inverts that spectrum."""

    def __init__(self, dim: int, istft: ISTFT) -> None:
        super().__init__()
        self.out = nn.Conv2d(dim, istft.n_fft + 2, 1)
        self.istft = istft

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        """``[B, 1, T, dim]`` -> ``[B, samples]``."""
        spectrum = self.out(channels_first(x)).flatten(2)
        log_magnitude, phase = spectrum.split(self.istft.n_fft // 2 + 1, dim=1)
        magnitude = log_magnitude.exp().clamp(max=_MAX_MAGNITUDE)
        return timeline.invert(self.istft, magnitude * phase.cos(), magnitude * phase.sin())


class Vocos(Network):
    """Log-mel features, or EnCodec codes, to audio.

    Args:
        intermediate_dim: The width inside a ConvNeXt block; None for the ResNet backbone.
        num_layers: Blocks in the backbone.
        mel: For a mel model, its ``n_fft`` and ``padding``, and the convention that the stored
            constants follow: ``scale``, ``norm``, ``f_min``, ``f_max`` and ``window``.
        codec: For an EnCodec model, its ``bandwidths`` in kbps, the number of ``codebooks`` at
            each, their ``codebook_size``, and how many ``conditions`` (or None) its norms have.
    """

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
        padding: Literal["center", "same"],
        mel: Mapping[str, Any] | None = None,
        codec: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.sample_rate, self.input_channels, self.padding = sample_rate, input_channels, padding
        self.mel, self.codec = mel or {}, codec or {}

        self.feature_extractor: LogMel | Codebooks
        if mel and not codec:
            spectrogram = MelSpectrogram(
                sample_rate,
                mel["n_fft"],
                hop_length,
                n_mels=input_channels,
                power=1,
                padding=mel["padding"],
            )
            self.feature_extractor = LogMel(spectrogram)
        elif codec and not mel:
            count, size = max(codec["codebooks"]), codec["codebook_size"]
            self.feature_extractor = Codebooks(count, size, input_channels)
        else:
            raise ValueError("Give exactly one of mel and codec.")

        self.backbone: ConvNeXtBackbone | ResNetBackbone
        if backbone == "convnext" and intermediate_dim:
            self.backbone = ConvNeXtBackbone(
                input_channels, dim, intermediate_dim, num_layers, self.codec.get("conditions")
            )
        elif backbone == "resnet":
            self.backbone = ResNetBackbone(input_channels, dim, num_layers)
        else:
            raise ValueError("The backbone is 'convnext', with an intermediate_dim, or 'resnet'.")

        self.head = Head(dim, ISTFT(n_fft, hop_length, padding=padding))
        self.reach = sum(part.reach for part in self.modules() if isinstance(part, Convolution))

    def forward(
        self, frames: Tensor, lengths: Tensor, bandwidth_id: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Features or codes ``[B, C, T]`` -> ``[B, samples]`` and each item's samples ``[B]``."""
        waveform = self._decode(frames, lengths, bandwidth_id, Clip(lengths, frames.shape[2]))
        return waveform, self.head.istft.sample_count(lengths)

    def step(
        self,
        frames: Tensor,
        lengths: Tensor,
        state: Tensor | None,
        bandwidth_id: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The next ``[B, C, T]`` of a stream -> ``[B, T * hop_length]`` and the next state."""
        chunk = Chunk(lengths, frames.shape[2], state, self.reach + self.head.istft.span - 1)
        return self._decode(frames, lengths, bandwidth_id, chunk), chunk.next_state()

    def _decode(
        self, frames: Tensor, lengths: Tensor, bandwidth_id: Tensor | None, timeline: Timeline
    ) -> Tensor:
        # Selected, not multiplied: padding may hold anything, NaN and invalid codes included.
        frames = frames.where(frame_mask(lengths, frames.shape[2])[:, None], 0)
        x = self.feature_extractor(frames) if self.codec else frames.mT
        waveform: Tensor = self.head(self.backbone(x[:, None], timeline, bandwidth_id), timeline)
        return waveform

    def graphs(self) -> Sequence[GraphSpec]:
        istft, metadata = self.head.istft, self._metadata()
        frames, *condition = self._inputs()
        counts = torch.tensor([_TRACED_FRAMES, _TRACED_FRAMES // 2])
        with torch.no_grad():
            _, state = self.step(frames.example, counts, None, *(c.example for c in condition))
        state_axes = ("batch", state.shape[1])
        delay = self.reach * istft.hop_length + istft.margin
        graphs = [
            GraphSpec(
                "model",
                self,
                (frames, Input("lengths", counts, ("batch",), "Frames of each item."), *condition),
                (
                    Output("waveform", ("batch", "samples"), "Not clipped; zeros past the end."),
                    Output("waveform_lengths", ("batch",), "Samples of each item."),
                ),
                metadata,
            ),
            GraphSpec(
                "stream",
                _Stream(self),
                (
                    frames,
                    Input("lengths", counts, ("batch",), "Frames that precede the stream's end."),
                    Input("state", torch.zeros_like(state), state_axes, "Zeros at the start."),
                    *condition,
                ),
                (
                    Output("waveform", ("batch", "samples"), f"One hop a frame, {delay} late."),
                    Output("next_state", state_axes, "The state for the next chunk."),
                ),
                metadata | {"delay_samples": str(delay)},
            ),
        ]
        if self.mel:
            size = 4 * self.mel["n_fft"]
            inputs = (
                Input("waveform", torch.zeros(2, size), ("batch", "samples"), "Full scale is 1."),
                Input("lengths", torch.tensor([size, size // 2]), ("batch",), "Samples of each."),
            )
            outputs = (
                Output("features", frames.axes, frames.doc),
                Output("feature_lengths", ("batch",), "Frames of each item."),
            )
            graphs.append(GraphSpec("features", self.feature_extractor, inputs, outputs, metadata))
        return graphs

    def _inputs(self) -> list[Input]:
        if self.mel:
            features = torch.zeros(2, self.input_channels, _TRACED_FRAMES)
            axes = ("batch", self.input_channels, "frames")
            return [Input("features", features, axes, "Log-mel, in the stated convention.")]
        codes = torch.zeros(2, max(self.codec["codebooks"]), _TRACED_FRAMES, dtype=torch.int64)
        last = self.codec["codebook_size"] - 1
        return [
            Input("codes", codes, ("batch", "codebooks", "frames"), f"EnCodec codes, 0 to {last}."),
            Input("bandwidth_id", codes[:, 0, 0].clone(), ("batch",), "Index into the bandwidths."),
        ]

    def _metadata(self) -> dict[str, str]:
        """Features of another convention give robotic speech and no error, so state all of it."""
        istft = self.head.istft
        facts: dict[str, object] = {
            "sample_rate": self.sample_rate,
            "n_fft": istft.n_fft,
            "hop_length": istft.hop_length,
            "padding": self.padding,
        }
        if self.mel:
            facts |= {f"mel_{key}": value for key, value in self.mel.items()}
            facts |= {
                "mel_bands": self.input_channels,
                "mel_pad_mode": "reflect",
                "mel_power": 1,
                "mel_compression": f"ln(max(mel, {_MEL_FLOOR:g}))",
            }
        else:
            facts |= {
                "bandwidths_kbps": ", ".join(f"{kbps:g}" for kbps in self.codec["bandwidths"]),
                "codebooks": ", ".join(map(str, self.codec["codebooks"])),
                "codebook_size": self.codec["codebook_size"],
            }
        return {key: "none" if value is None else str(value) for key, value in facts.items()}


class _Stream(nn.Module):
    def __init__(self, vocos: Vocos) -> None:
        super().__init__()
        self.vocos = vocos

    def forward(
        self, frames: Tensor, lengths: Tensor, state: Tensor, bandwidth_id: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.vocos.step(frames, lengths, state, bandwidth_id)
