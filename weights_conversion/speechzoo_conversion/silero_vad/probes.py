"""Probes for Silero VAD: speech and edge cases, at lengths around the frame and block sizes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.probes import Probe
from speechzoo.records import read_record
from speechzoo.tasks.silero_vad.settings import VadSettings


def probes(settings: Mapping[str, object]) -> list[Probe]:
    wideband = read_record(settings, VadSettings)
    if wideband.narrowband is None:
        return _probes_for(wideband, "")
    return _probes_for(wideband, "") + _probes_for(wideband.narrowband, "_8k")


def carried_probe(network: VadSettings) -> Probe:
    """For the VAD in a recogniser's bundle: words, and a pause between them."""
    rate = network.sample_rate
    return probe("pauses", "vad", _nearest_samples(rate)[rate // 2 : 5 * rate // 2], rate)


def _probes_for(network: VadSettings, suffix: str) -> list[Probe]:
    rate, frame = network.sample_rate, network.frame_samples
    # Longer than the block that the task reads at a time, so the state must carry over. Not by
    # way of silence: speech after seconds of zeros magnifies the original's own rounding to 6e-5.
    speech = np.resize(_nearest_samples(rate), 9 * rate)
    word = speech[rate // 2 :]
    clips: dict[str, NDArray[np.floating]] = {
        "speech": speech,
        "one_frame": word[:frame],
        "frame_and_a_sample": word[: frame + 1],
        "a_sample_short": word[: 9 * frame - 1],
        "clipped": 20 * word[: rate // 2],
        "quiet": word[: rate // 2] / 200,
        "noise": noise(rate // 2),
    }
    found = [probe(name + suffix, "probabilities", clip, rate) for name, clip in clips.items()]
    return [*found, probe(f"segments{suffix}", "detect", speech, rate)]


def _nearest_samples(rate: int) -> NDArray[np.float32]:
    """The built-in speech at `rate`, unfiltered.

    A resampler's last bit differs between machines, which recorded answers cannot bear.
    """
    audio = read_audio(builtin_speech())
    count = len(audio.samples) * rate // audio.sample_rate
    return audio.samples[np.arange(count) * audio.sample_rate // rate]


def speech_at(rate: int) -> NDArray[np.float32]:
    audio = read_audio(builtin_speech())
    return resample(audio.samples, audio.sample_rate, rate)


def noise(samples: int) -> NDArray[np.float64]:
    return np.random.RandomState(0).normal(0, 0.1, samples)  # a stream that numpy keeps frozen


def probe(name: str, call: str, clip: NDArray[np.floating], rate: int) -> Probe:
    pcm = np.round(clip * 32768).clip(-32768, 32767).astype(np.int16)
    return Probe(name, call, {"audio": pcm, "sample_rate": rate})
