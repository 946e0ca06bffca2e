"""The shortest clip, a longer one, a ragged batch and a stream; audio too for the mel models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.probes import Probe
from speechzoo_models.layers import MelSpectrogram

__all__ = ["probes"]

_SPEECH_SECONDS = (0.4, 2.4)
_AUDIO_SECONDS = 0.6
# The logarithm magnifies rounding in bands that are empty, and the clip leaves the top ones so.
_NOISE_FLOOR = 0.003


def probes(settings: Mapping[str, Any]) -> list[Probe]:
    random = np.random.default_rng(0)
    codec = settings["codec"]
    last = len(codec["bandwidths"]) - 1 if codec else 0
    speech = _speech(random, settings["sample_rate"])
    features = None if codec else _log_mel(speech, settings)

    def frames(count: int, bandwidth_id: int = last) -> NDArray[Any]:
        if features is None:
            rows = codec["codebooks"][bandwidth_id]
            return random.integers(codec["codebook_size"], size=(rows, count), dtype=np.int16)
        start = random.integers(features.shape[1])
        return features.take(start + np.arange(count), axis=1, mode="wrap")

    def probe(name: str, call: str, bandwidth_id: int = last, **inputs: Any) -> Probe:
        return Probe(name, call, inputs | ({"bandwidth_id": bandwidth_id} if codec else {}))

    cases = [
        probe("two frames", "decode", frames=frames(2)),
        probe("71 frames", "decode", frames=frames(71)),
        probe("ragged batch", "decode_batch", frames=[frames(count) for count in (5, 33, 12)]),
        probe("stream", "stream", chunks=[frames(count) for count in (1, 16, 27, 3, 16)]),
    ]
    if codec:
        names = [f"{kbps:g} kbps" for kbps in codec["bandwidths"]]
        return cases + [probe(names[i], "decode", i, frames=frames(9, i)) for i in range(last)]

    audio = speech[: round(_AUDIO_SECONDS * settings["sample_rate"]) + 1]
    return [
        *cases,
        probe("speech to features", "features", audio=audio),
        probe("speech to speech", "resynthesize", audio=audio),
    ]


def _speech(random: np.random.Generator, rate: int) -> NDArray[Any]:
    speech = read_audio(builtin_speech())
    start, end = (round(seconds * rate) for seconds in _SPEECH_SECONDS)
    audio = resample(speech.samples, speech.sample_rate, rate)[start:end]
    return audio + _NOISE_FLOOR * random.standard_normal(len(audio), np.float32)


def _log_mel(audio: NDArray[Any], settings: Mapping[str, Any]) -> NDArray[Any]:
    """Features in the model's convention, in steps that compress well.

    Trained weights predict phases of many turns, which magnify rounding. How much they do so on
    features unlike any that they were trained on says nothing about the conversion.
    """
    mel = settings["mel"]
    bands = {"mel_scale": mel["scale"]} | {key: mel[key] for key in ("norm", "f_min", "f_max")}
    spectrogram = MelSpectrogram(
        settings["sample_rate"],
        mel["n_fft"],
        settings["hop_length"],
        n_mels=settings["input_channels"],
        power=1,
        **({} if mel["scale"] == "custom" else bands),
    )
    features = spectrogram(torch.tensor(audio)).clamp(min=1e-7).log()
    return np.asarray((8 * features).round() / 8)
