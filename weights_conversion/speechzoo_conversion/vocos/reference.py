"""The `vocos` package, with its own classes and arithmetic."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from speechzoo.bundle.session import Array
from speechzoo.errors import require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_conversion.vocos.config import FILTERBANK, FORK_OPTIONS, PARTS, Config
from speechzoo_conversion.vocos.files import find_config, read_weights

__all__ = ["Reference", "build_original"]

_ENCODER = "feature_extractor.encodec."


class Reference:
    """The original on one checkpoint. It always decodes one whole clip at a time.

    The fork for Matcha-TTS is not on PyPI. It differs from the package in its filterbank, which
    comes with the weights, and in the floor of its logarithm, which is passed in here.
    """

    packages = ("vocos", "torchaudio")

    def __init__(
        self, original: Path, config: str | None = None, mel_floor: float | None = None
    ) -> None:
        parts = Config.read(find_config(original, config))
        self.model = build_original(parts)
        state = {
            key: tensor
            for key, tensor in read_weights(original).items()
            if key.split(".")[0] in PARTS and not key.startswith(_ENCODER)
        }
        encoder = {k: v for k, v in self.model.state_dict().items() if k.startswith(_ENCODER)}
        self.model.load_state_dict(state | encoder)
        self._mel_floor = parts.mel_floor(mel_floor, state.get(FILTERBANK))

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
            case "last_frame":
                return {"floor": self.features(inputs["audio"])[:, -1]}
            case "resynthesize":
                return {"resynthesis": self.decode(self.features(inputs["audio"]))}
        raise ValueError(f"Vocos has no call {probe.call!r}.")

    def features(self, audio: Array) -> Array:
        """`[samples]` -> `[channels, frames]`."""
        extractors = require("vocos.feature_extractors", "reference")
        safe_log = partial(extractors.safe_log, clip_val=self._mel_floor)
        with mock.patch.object(extractors, "safe_log", safe_log):
            return np.asarray(self.model.feature_extractor(torch.tensor(audio)[None])[0])

    def decode(self, frames: Array, bandwidth_id: int | None = None) -> Array:
        """Features, or with a bandwidth codes, `[C, frames]` -> `[samples]`."""
        if bandwidth_id is None:
            return np.asarray(self.model.decode(torch.tensor(frames)[None])[0])
        features = self.model.codes_to_features(torch.tensor(frames).long())
        return np.asarray(self.model.decode(features, bandwidth_id=torch.tensor([bandwidth_id]))[0])


def build_original(config: Config) -> Any:
    """A freshly initialised `vocos.Vocos`, which is untyped."""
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
        modules = {}
        for name, part in config.parts.items():
            arguments = {k: v for k, v in (part.init_args or {}).items() if k not in FORK_OPTIONS}
            modules[name] = classes[part.class_path](**arguments)
    return vocos.Vocos(**modules).eval()
