"""From the original's YAML to our network's arguments."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from speechzoo.errors import CheckpointError
from speechzoo_conversion.vocos.files import read_config
from speechzoo_models.layers import mel_edges, mel_filterbank

_MEL = "vocos.feature_extractors.MelSpectrogramFeatures"
_ENCODEC = "vocos.feature_extractors.EncodecFeatures"
_CONVNEXT = "vocos.models.VocosBackbone"
_RESNET = "vocos.models.VocosResNetBackbone"
_ISTFT = "vocos.heads.ISTFTHead"

# Each class's arguments with the original's defaults; `...` marks one that has none.
_CLASSES: dict[str, dict[str, dict[str, Any]]] = {
    "feature_extractor": {
        _MEL: {"sample_rate": 24000, "n_fft": 1024, "hop_length": 256, "n_mels": 100}
        | {"padding": "center", "f_min": 0, "f_max": None, "norm": None, "mel_scale": "htk"},
        _ENCODEC: {"encodec_model": "encodec_24khz", "bandwidths": [1.5, 3.0, 6.0, 12.0]}
        | {"train_codebooks": False},
    },
    "backbone": {
        _CONVNEXT: {"input_channels": ..., "dim": ..., "intermediate_dim": ..., "num_layers": ...}
        | {"layer_scale_init_value": None, "adanorm_num_embeddings": None},
        _RESNET: {"input_channels": ..., "dim": ..., "num_blocks": ...}
        | {"layer_scale_init_value": None},
    },
    "head": {_ISTFT: {"dim": ..., "n_fft": ..., "hop_length": ..., "padding": "same"}},
}
_CHOICES: dict[str, tuple[str | None, ...]] = {
    "padding": ("center", "same"),
    "mel_scale": ("htk", "slaney"),
    "norm": (None, "slaney"),
    "encodec_model": ("encodec_24khz",),
}
_NUMBERS = ("f_min", "f_max")
_TRAINING_ONLY = ("train_codebooks", "layer_scale_init_value")

# EnCodec at 24 kHz: 75 frames a second, and 10 bits a code.
_CODEC_RATE, _CODEC_HOP, _CODEC_CHANNELS, _CODEBOOK_SIZE = 24000, 320, 128, 1024
_KBPS_PER_CODEBOOK = 0.75

_HIFI_GAN_F_MAX = 8000.0


def read_hyperparameters(path: Path) -> dict[str, Any]:
    """The arguments of `speechzoo_models.vocos.Vocos`, as the YAML states them."""
    parts = read_config(path)
    extractor, backbone, head = (_arguments(path, name, *parts[name]) for name in _CLASSES)
    conditions = backbone.get("adanorm_num_embeddings")
    mel = codec = None
    if parts["feature_extractor"][0] == _MEL:
        rate, hop, channels = (extractor[key] for key in ("sample_rate", "hop_length", "n_mels"))
        mel = {
            "n_fft": extractor["n_fft"],
            "padding": extractor["padding"],
            "scale": extractor["mel_scale"],
            "norm": extractor["norm"],
            "f_min": float(extractor["f_min"] or 0),
            "f_max": float(extractor["f_max"] or rate // 2),
        }
        consistent = {
            "the features' hop_length must be below their n_fft": hop < extractor["n_fft"],
            "f_min must be below f_max": mel["f_min"] < mel["f_max"],
            "adanorm_num_embeddings needs EnCodec features": conditions is None,
        }
    else:
        rate, hop, channels = _CODEC_RATE, _CODEC_HOP, _CODEC_CHANNELS
        bandwidths = [float(kbps) for kbps in extractor["bandwidths"]]
        codec = {
            "bandwidths": bandwidths,
            "codebooks": [max(1, math.floor(kbps / _KBPS_PER_CODEBOOK)) for kbps in bandwidths],
            "codebook_size": _CODEBOOK_SIZE,
            "conditions": conditions,
        }
        enough = conditions is None or conditions >= len(bandwidths)
        consistent = {"adanorm_num_embeddings must cover every bandwidth": enough}

    consistent |= {
        f"input_channels must be the features' {channels}": backbone["input_channels"] == channels,
        f"the head's dim must be the backbone's {backbone['dim']}": head["dim"] == backbone["dim"],
        f"the head's hop_length must be the features' {hop}": head["hop_length"] == hop,
        "the head's n_fft must be even, and above its hop_length": head["n_fft"] % 2 == 0
        and head["n_fft"] > hop,
    }
    for rule, holds in consistent.items():
        if not holds:
            raise CheckpointError(f"In {path}, {rule}. Use the YAML that belongs to the weights.")
    return {
        "sample_rate": rate,
        "input_channels": channels,
        "backbone": "convnext" if parts["backbone"][0] == _CONVNEXT else "resnet",
        "dim": backbone["dim"],
        "intermediate_dim": backbone.get("intermediate_dim"),
        "num_layers": backbone.get("num_layers") or backbone["num_blocks"],
        "n_fft": head["n_fft"],
        "hop_length": hop,
        "padding": head["padding"],
        "mel": mel,
        "codec": codec,
    }


def identify_mel(
    stated: Mapping[str, Any], sample_rate: int, filterbank: Tensor, window: Tensor
) -> dict[str, Any]:
    """The convention that the stored constants follow, which the YAML may misstate.

    People delete the mel options that the ``vocos`` package rejects, as loading the weights
    restores the filterbank anyway. So HiFi-GAN's and librosa's conventions are tried too.
    """
    hann = torch.allclose(window, torch.hann_window(len(window)), atol=1e-3)
    mel: dict[str, Any] = {**stated, "window": "periodic hann" if hann else "custom"}
    frequencies = torch.arange(filterbank.shape[1]).double() * sample_rate / stated["n_fft"]
    slaney: dict[str, Any] = mel | {"scale": "slaney", "norm": "slaney", "f_min": 0.0}
    for guess in [mel, *({**slaney, "f_max": top} for top in (_HIFI_GAN_F_MAX, sample_rate / 2))]:
        edges = mel_edges(len(filterbank), guess["f_min"], guess["f_max"], guess["scale"])
        expected = mel_filterbank(frequencies, edges, guess["norm"])
        if (filterbank - expected).abs().max() <= 0.01 * expected.max():
            return guess
    return mel | dict.fromkeys(("scale", "norm", "f_min", "f_max"), "custom")


def _arguments(path: Path, part: str, class_path: str, given: dict[str, Any]) -> dict[str, Any]:
    known = _CLASSES[part]
    if class_path not in known:
        kind = "IMDCT heads are" if "IMDCT" in class_path else "That class is"
        raise CheckpointError(
            f"{path} has the {part} {class_path}. {kind} not supported; use a model whose {part} "
            f"is {' or '.join(known)}."
        )
    if unknown := [str(key) for key in given if key not in known[class_path]]:
        raise CheckpointError(
            f"{path} gives the {part} {', '.join(unknown)}, which Vocos does not have: it takes "
            f"{', '.join(known[class_path])}. A fork's additions are not supported."
        )
    arguments = known[class_path] | given
    for key, value in arguments.items():
        if value is None and known[class_path][key] is None:
            continue
        if wanted := _wanted(key, value):
            found = "missing" if value is ... else repr(value)
            raise CheckpointError(f"In {path}, the {part}'s {key} is {found}. It must be {wanted}.")
    return arguments


def _wanted(key: str, value: Any) -> str | None:
    """What the argument should be, if it is not that."""
    if key in _TRAINING_ONLY:
        return None
    if key in _CHOICES:
        return None if value in _CHOICES[key] else " or ".join(map(str, _CHOICES[key]))
    if key in _NUMBERS:
        return None if _is_number(value) else "a frequency in hertz"
    if key == "bandwidths":
        valid = isinstance(value, list) and value and all(map(_is_number, value))
        return None if valid else "a list of rates in kbps"
    return None if type(value) is int and value > 0 else "a positive whole number"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf
