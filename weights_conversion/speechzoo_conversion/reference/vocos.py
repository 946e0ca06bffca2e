"""The ``vocos`` package, with its own classes and arithmetic."""

import importlib
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from speechzoo.errors import require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.vocos.files import PARTS, find_config, read_config, read_weights

__all__ = ["Reference", "build_original", "import_torchaudio"]

# A fork adds these. They only shape the filterbank, which loading the weights replaces.
_FORK_OPTIONS = ("f_min", "f_max", "norm", "mel_scale")
_ENCODER = "feature_extractor.encodec."


class Reference:
    """The original on one checkpoint. It always decodes one whole clip at a time."""

    packages = ("vocos", "torchaudio")

    def __init__(self, original: Path, config: str | None = None) -> None:
        self.model = build_original(read_config(find_config(original, config)))
        state = {
            key: tensor
            for key, tensor in read_weights(original).items()
            if key.split(".")[0] in PARTS and not key.startswith(_ENCODER)
        }
        encoder = {k: v for k, v in self.model.state_dict().items() if k.startswith(_ENCODER)}
        self.model.load_state_dict(state | encoder)

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        match probe.call:
            case "decode":
                return {"waveform": self.decode(inputs["frames"], inputs.get("bandwidth_id"))}
            case "decode_batch":
                clips = [self.decode(item, inputs.get("bandwidth_id")) for item in inputs["frames"]]
                return {"waveform": clips}
            case "stream":
                frames = np.concatenate(inputs["chunks"], axis=1)
                return {"streamed_waveform": self.decode(frames, inputs.get("bandwidth_id"))}
            case "features":
                return {"mel": np.exp(self.features(inputs["audio"]))}
            case "resynthesize":
                return {"resynthesis": self.model(torch.tensor(inputs["audio"])[None])[0].numpy()}
        raise ValueError(f"Vocos has no call {probe.call!r}.")

    def features(self, audio: NDArray[Any]) -> NDArray[Any]:
        """``[samples]`` -> ``[channels, frames]``."""
        return np.asarray(self.model.feature_extractor(torch.tensor(audio)[None])[0])

    def decode(self, frames: NDArray[Any], bandwidth_id: int | None = None) -> NDArray[Any]:
        """Features, or with a bandwidth codes, ``[C, frames]`` -> ``[samples]``."""
        if bandwidth_id is None:
            return np.asarray(self.model.decode(torch.tensor(frames)[None])[0])
        features = self.model.codes_to_features(torch.tensor(frames).long())
        return np.asarray(self.model.decode(features, bandwidth_id=torch.tensor([bandwidth_id]))[0])


def build_original(parts: Mapping[str, tuple[str, Mapping[str, Any]]]) -> Any:
    """A freshly initialised ``vocos.Vocos``, from the class path and arguments of each part."""
    import_torchaudio()
    vocos = require("vocos", "reference")
    encodec = require("encodec", "reference").EncodecModel
    classes = {
        f"{kind.__module__}.{kind.__name__}": kind
        for kind in (
            vocos.feature_extractors.MelSpectrogramFeatures,
            vocos.feature_extractors.EncodecFeatures,
            vocos.models.VocosBackbone,
            vocos.models.VocosResNetBackbone,
            vocos.heads.ISTFTHead,
        )
    }
    # The constructor would download EnCodec's encoder, which decoding never runs.
    build_codec = encodec.encodec_model_24khz
    offline = mock.patch.object(encodec, "encodec_model_24khz", lambda **_: build_codec(False))
    with offline, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*weight_norm. is deprecated")
        warnings.filterwarnings("ignore", message="At least one mel filterbank")
        modules = {
            name: classes[path](**{k: v for k, v in options.items() if k not in _FORK_OPTIONS})
            for name, (path, options) in parts.items()
        }
    return vocos.Vocos(**modules).eval()


def import_torchaudio() -> ModuleType:
    """Import torchaudio, without its compiled part if that does not load.

    The wheels on PyPI link CUDA libraries, which a CPU build of torch lacks. Vocos uses only
    torchaudio's Python code, so an empty stand-in for the part changes no arithmetic.
    """
    try:
        return require("torchaudio", "reference")
    except (OSError, RuntimeError):
        for name in [name for name in sys.modules if name.split(".")[0] == "torchaudio"]:
            del sys.modules[name]
    stand_in = ModuleType("torchaudio._extension")
    vars(stand_in).update(_IS_TORCHAUDIO_EXT_AVAILABLE=False, fail_if_no_align=lambda item: item)
    sys.modules[stand_in.__name__] = stand_in
    return importlib.import_module("torchaudio")
