"""Vocos's graphs: `model` for whole clips, `stream` for chunks, and `features` for a mel model."""

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.vocos import model
from speechzoo_models.vocos.config import CodecConfig
from speechzoo_models.vocos.fast import FastConvNeXtBlock

_BATCH, _FRAMES = 2, 20  # of the traced examples


class Vocos(model.Vocos, Network):
    """The network that recipes build."""

    block_class = FastConvNeXtBlock

    def graphs(self) -> list[GraphSpec]:
        graphs = [_clip_graph(self), _stream_graph(self)]
        if isinstance(self.feature_extractor, model.LogMel):
            graphs.append(_features_graph(self, self.feature_extractor))
        return graphs


def _clip_graph(vocos: Vocos) -> GraphSpec:
    frames, *bandwidth_id = _inputs(vocos)
    inputs = (frames, _lengths("Frames of each item."), *bandwidth_id)
    outputs = (
        Output("waveform", ("batch", "samples"), "Not clipped; zeros past the end."),
        Output("waveform_lengths", ("batch",), "Samples of each item."),
    )
    return GraphSpec("model", vocos, inputs, outputs, _metadata(vocos))


def _stream_graph(vocos: Vocos) -> GraphSpec:
    frames, *bandwidth_id = _inputs(vocos)
    lengths = _lengths("Frames that precede the stream's end.")
    with torch.no_grad():
        examples = (port.example for port in bandwidth_id)
        _, state = vocos.step(frames.example, lengths.example, None, *examples)
    state_axes = ("batch", state.shape[1])
    delay = vocos.reach * vocos.head.istft.hop_length + vocos.head.istft.margin

    first_state = Input("state", torch.zeros_like(state), state_axes, "Zeros at the start.")
    inputs = (frames, lengths, first_state, *bandwidth_id)
    outputs = (
        Output("waveform", ("batch", "samples"), f"One hop a frame, with a latency of {delay}."),
        Output("next_state", state_axes, "The state for the next chunk."),
    )
    metadata = _metadata(vocos) | {"delay_samples": str(delay)}
    return GraphSpec("stream", _Step(vocos), inputs, outputs, metadata)


def _features_graph(vocos: Vocos, log_mel: model.LogMel) -> GraphSpec:
    samples = 4 * log_mel.stft.n_fft
    inputs = (
        Input("waveform", torch.zeros(_BATCH, samples), ("batch", "samples"), "Full scale is 1."),
        Input("lengths", torch.tensor([samples, samples // 2]), ("batch",), "Samples of each."),
    )
    [features] = _inputs(vocos)
    outputs = (
        Output("features", features.axes, features.doc),
        Output("feature_lengths", ("batch",), "Frames of each item."),
    )
    return GraphSpec("features", log_mel, inputs, outputs, _metadata(vocos))


class _Step(nn.Module):
    def __init__(self, vocos: Vocos) -> None:
        super().__init__()
        self.vocos = vocos

    def forward(
        self, frames: Tensor, lengths: Tensor, state: Tensor, bandwidth_id: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.vocos.step(frames, lengths, state, bandwidth_id)


def _inputs(vocos: Vocos) -> list[Input]:
    """Features, or codes and their bandwidth."""
    if vocos.codec:
        return _code_inputs(vocos.codec)
    features = torch.zeros(_BATCH, vocos.input_channels, _FRAMES)
    axes = ("batch", vocos.input_channels, "frames")
    return [Input("features", features, axes, "Log-mel, in the stated convention.")]


def _code_inputs(codec: CodecConfig) -> list[Input]:
    codes = torch.zeros(_BATCH, max(codec["codebooks"]), _FRAMES, dtype=torch.int64)
    bandwidth_id = torch.zeros(_BATCH, dtype=torch.int64)
    doc = f"EnCodec codes, 0 to {codec['codebook_size'] - 1}."
    return [
        Input("codes", codes, ("batch", "codebooks", "frames"), doc),
        Input("bandwidth_id", bandwidth_id, ("batch",), "Index into the bandwidths."),
    ]


def _lengths(doc: str) -> Input:
    return Input("lengths", torch.tensor([_FRAMES, _FRAMES // 2]), ("batch",), doc)


def _metadata(vocos: Vocos) -> dict[str, str]:
    """Features of another convention give robotic speech and no error, so state all of it."""
    facts: dict[str, object] = {
        "sample_rate": vocos.sample_rate,
        "n_fft": vocos.head.istft.n_fft,
        "hop_length": vocos.head.istft.hop_length,
        "padding": vocos.padding,
    }
    if vocos.mel:
        facts |= {f"mel_{key}": value for key, value in sorted(vocos.mel.items())}
        facts |= {
            "mel_bands": vocos.input_channels,
            "mel_pad_mode": "reflect",
            "mel_power": 1,
            "mel_compression": f"ln(max(mel, {vocos.feature_extractor.floor:g}))",
        }
    if vocos.codec:
        facts |= {
            "bandwidths_kbps": ", ".join(f"{kbps:g}" for kbps in vocos.codec["bandwidths"]),
            "codebooks": ", ".join(map(str, vocos.codec["codebooks"])),
            "codebook_size": vocos.codec["codebook_size"],
        }
    return {key: "none" if value is None else str(value) for key, value in facts.items()}
