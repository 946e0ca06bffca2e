"""From the original's YAML to our network's arguments."""

import math
from typing import Literal

import torch
from msgspec.structs import replace
from torch import Tensor

from speechzoo.errors import CheckpointError
from speechzoo.records import Record
from speechzoo.tasks.vocos.settings import CodecSettings, MelSettings, Padding
from speechzoo_conversion.vocos.config import (
    Config,
    EncodecFeatures,
    MelSpectrogramFeatures,
    VocosBackbone,
)
from speechzoo_models.layers import mel_edges, mel_filterbank
from speechzoo_models.layers.mel import MelNorm, MelScale

# EnCodec at 24 kHz: 75 frames a second, and 10 bits a code.
_CODEC_RATE, _CODEC_HOP, _CODEC_CHANNELS, _CODEBOOK_SIZE = 24000, 320, 128, 1024
_KBPS_PER_CODEBOOK = 0.75

_FORK_F_MAX = 8000.0  # its default, and HiFi-GAN's


class Hyperparameters(Record, frozen=True):
    """The arguments of `speechzoo_models.vocos.graphs.Vocos`."""

    sample_rate: int
    input_channels: int
    backbone: Literal["convnext", "resnet"]
    dim: int
    intermediate_dim: int | None
    num_layers: int
    n_fft: int
    hop_length: int
    padding: Padding
    mel: MelSettings | None
    codec: CodecSettings | None


def read_hyperparameters(config: Config, mel_floor: float) -> Hyperparameters:
    """As the YAML states them, if its three parts fit each other."""
    features, backbone, head = config.features(), config.backbone(), config.head()
    convnext = backbone if isinstance(backbone, VocosBackbone) else None
    conditions = convnext.adanorm_num_embeddings if convnext else None
    layers = backbone.num_layers if isinstance(backbone, VocosBackbone) else backbone.num_blocks

    mel = codec = None
    if isinstance(features, MelSpectrogramFeatures):
        rate, hop, channels = features.sample_rate, features.hop_length, features.n_mels
        mel = _mel(config, features, mel_floor)
        _require(config, conditions is None, "adanorm_num_embeddings needs EnCodec features")
    else:
        rate, hop, channels = _CODEC_RATE, _CODEC_HOP, _CODEC_CHANNELS
        codec = _codec(config, features, conditions)

    rules = {
        f"input_channels must be the features' {channels}": backbone.input_channels == channels,
        f"the head's dim must be the backbone's {backbone.dim}": head.dim == backbone.dim,
        f"the head's hop_length must be the features' {hop}": head.hop_length == hop,
        "the head's n_fft must be even": head.n_fft % 2 == 0,
        "the head's n_fft must be above its hop_length": head.n_fft > hop,
    }
    for rule, holds in rules.items():
        _require(config, holds, rule)
    return Hyperparameters(
        sample_rate=rate,
        input_channels=channels,
        backbone="convnext" if convnext else "resnet",
        dim=backbone.dim,
        intermediate_dim=convnext.intermediate_dim if convnext else None,
        num_layers=layers,
        n_fft=head.n_fft,
        hop_length=hop,
        padding=head.padding,
        mel=mel,
        codec=codec,
    )


def identify_mel(
    stated: MelSettings, features: MelSpectrogramFeatures, filterbank: Tensor, window: Tensor
) -> MelSettings:
    """The convention that the stored constants follow, which the YAML may misstate.

    An option that the YAML leaves out may have had the fork's default, or may have been deleted
    for the `vocos` package: loading the weights restores the filterbank anyway.
    """
    if not torch.allclose(window, torch.hann_window(len(window)), atol=1e-3):
        stated = replace(stated, window="custom")

    nyquist = float(features.sample_rate // 2)
    f_min = features.f_min or 0.0
    guesses: list[tuple[MelScale, MelNorm, float]] = [
        (features.mel_scale, features.norm, features.f_max or nyquist),
        ("slaney", "slaney", features.f_max or _FORK_F_MAX),
        ("slaney", "slaney", nyquist),
    ]
    frequencies = torch.arange(len(filterbank)).double() * features.sample_rate / features.n_fft
    for scale, norm, f_max in guesses:
        if f_min < f_max:
            edges = mel_edges(features.n_mels, f_min, f_max, scale)
            expected = mel_filterbank(frequencies, edges, norm).T
            if (filterbank - expected).abs().max() <= 0.01 * expected.max():
                return replace(stated, scale=scale, norm=norm, f_max=f_max)
    return replace(stated, scale="custom", norm="custom", f_min="custom", f_max="custom")


def _mel(config: Config, features: MelSpectrogramFeatures, floor: float) -> MelSettings:
    f_min = features.f_min or 0.0
    f_max = features.f_max or float(features.sample_rate // 2)
    _require(config, f_min < f_max, "f_min must be below f_max")
    overlaps = features.hop_length < features.n_fft
    _require(config, overlaps, "the features' hop_length must be below their n_fft")
    return MelSettings(
        n_fft=features.n_fft,
        padding=features.padding,
        scale=features.mel_scale,
        norm=features.norm,
        f_min=f_min,
        f_max=f_max,
        window="periodic hann",
        floor=floor,
    )


def _codec(config: Config, features: EncodecFeatures, conditions: int | None) -> CodecSettings:
    bandwidths = list(features.bandwidths)
    is_covered = conditions is None or conditions >= len(bandwidths)
    _require(config, is_covered, "adanorm_num_embeddings must cover every bandwidth")
    return CodecSettings(
        bandwidths=bandwidths,
        codebooks=[max(1, math.floor(kbps / _KBPS_PER_CODEBOOK)) for kbps in bandwidths],
        codebook_size=_CODEBOOK_SIZE,
        conditions=conditions,
    )


def _require(config: Config, holds: bool, rule: str) -> None:
    if not holds:
        raise CheckpointError(
            f"In {config.origin}, {rule}. Use the YAML that belongs to the weights."
        )
