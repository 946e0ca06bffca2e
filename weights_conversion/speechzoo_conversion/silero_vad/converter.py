"""Silero VAD's TorchScript file in our terms. It holds two networks, for 16 and for 8 kHz."""

from collections.abc import Mapping
from typing import Any

import msgspec

from speechzoo.errors import CheckpointError
from speechzoo.tasks.silero_vad.settings import VadSettings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import remap
from speechzoo_conversion.silero_vad.rules import network_rules
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torchscript.files import load_script
from speechzoo_models.silero_vad.model import VadConfig

_WIDEBAND_RATE = 16_000
_NARROWBAND_RATE = 8_000
_FRAME_SECONDS = 0.032  # stated only in the original's code


def convert(sources: Sources) -> Conversion:
    path = sources.original()
    script = load_script(path)
    try:
        found = architecture(
            _sizes(script._model, _WIDEBAND_RATE),
            _sizes(script._model_8k, _NARROWBAND_RATE),
        )
    except (AttributeError, msgspec.ValidationError) as error:
        raise CheckpointError(
            "{path} is not Silero VAD 5 or 6 (its class is {kind}). Check that "
            "model= names the checkpoint's family, or leave out checkpoint= for the released file.",
            path=path,
            kind=script.original_name,
        ) from error
    return Conversion(
        original=path,
        hyperparameters=found.hyperparameters,
        state_dict=remap(script.state_dict(), found.rules, str(path)),
        settings=found.settings,
    )


def architecture(wideband: Mapping[str, object], narrowband: Mapping[str, object]) -> Architecture:
    """All that follows from each network's `VadConfig`. A blueprint is built from this alone."""
    return Architecture(
        hyperparameters={**wideband, "narrowband": dict(narrowband)},
        rules=network_rules("_model", "wideband") + network_rules("_model_8k", "narrowband"),
        settings=msgspec.structs.replace(
            _settings(wideband, _WIDEBAND_RATE), narrowband=_settings(narrowband, _NARROWBAND_RATE)
        ),
    )


def _sizes(network: Any, sample_rate: int) -> dict[str, object]:
    """The fields of `VadConfig`, from the attributes of a TorchScript module."""
    convolutions = [block.reparam_conv for block in network.encoder.children()]
    return {
        "frame_samples": round(_FRAME_SECONDS * sample_rate),
        "context_samples": network.context_size_samples,
        "fft_size": network.stft.filter_length,
        "hop": network.stft.hop_length,
        "channels": [len(conv.weight) for conv in convolutions],
        "strides": [conv.stride[0] for conv in convolutions],
        "hidden_size": network.decoder.rnn.weight_hh.shape[1],
    }


def _settings(sizes: Mapping[str, object], sample_rate: int) -> VadSettings:
    config = msgspec.convert(sizes, VadConfig)
    return VadSettings(sample_rate, config.frame_samples, config.state_size)
