"""The shortest clip, a longer one, a ragged batch and a stream; audio too for the mel models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.probes import Probe

__all__ = ["probes"]

_SPEECH_SECONDS = (0.4, 1.0)
# The logarithm magnifies rounding in bands that are empty, and the clip leaves the top ones so.
_NOISE_FLOOR = 0.003


def probes(settings: Mapping[str, Any]) -> list[Probe]:
    random = np.random.default_rng(0)
    codec = settings["codec"]
    last = len(codec["bandwidths"]) - 1 if codec else 0

    def frames(count: int, bandwidth_id: int = last) -> NDArray[Any]:
        if codec:
            rows = codec["codebooks"][bandwidth_id]
            return random.integers(codec["codebook_size"], size=(rows, count), dtype=np.int16)
        return _like_log_mel(random, settings["input_channels"], count)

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

    speech, rate = read_audio(builtin_speech()), settings["sample_rate"]
    start, end = (round(seconds * rate) for seconds in _SPEECH_SECONDS)
    audio = resample(speech.samples, speech.sample_rate, rate)[start : end + 1]
    audio = audio + _NOISE_FLOOR * random.standard_normal(len(audio), np.float32)
    return [
        *cases,
        probe("speech to features", "features", audio=audio),
        probe("speech to speech", "resynthesize", audio=audio),
    ]


def _like_log_mel(random: np.random.Generator, channels: int, count: int) -> NDArray[np.float32]:
    """A spectrum that falls with frequency and drifts in time, in steps that compress well."""
    slope = np.linspace(0, -4, channels)[:, None]
    drift = np.sin(np.arange(count) / 5) + random.normal(0, 0.7, (channels, count))
    features: NDArray[np.float32] = (np.round(8 * (slope + drift)) / 8).astype(np.float32)
    return features
