"""Mixing down to mono, and noticing levels that would make a result mean little."""

import numpy as np

from speechzoo.audio.decoder import Samples
from speechzoo.errors import AudioError
from speechzoo.notices import warn

_SUSPICIOUS_PEAK = 16.0  # 24 dB over full scale: beyond any overshoot, below any PCM-scaled speech.
_CANCELLED = 0.2  # Of the energy that the mix would have if its channels were unrelated: -7 dB.


def to_mono(chunk: Samples, channel: int | None) -> Samples:
    """One channel of `[frames, channels]`, or their mean."""
    channels = chunk.shape[1]
    if channel is not None or channels == 1:
        return np.ascontiguousarray(chunk[:, channel or 0])
    with np.errstate(over="ignore", invalid="ignore"):  # The caller reports what is not finite.
        if channels == 2:  # The same bits as the mean below, in a tenth of the time.
            return (chunk[:, 0] + chunk[:, 1]) * np.float32(0.5)
        mean: Samples = np.ascontiguousarray(chunk).mean(axis=1)
    return mean


class Mixer:
    """Mixes one recording down, chunk by chunk, and watches its level."""

    def __init__(self, name: str, sample_rate: int, channel: int | None) -> None:
        self.frames = 0
        self._name = name
        self._sample_rate = sample_rate
        self._channel = channel
        self._peak = self._energy = self._unrelated_energy = 0.0

    def mix(self, chunk: Samples) -> Samples:
        """The mono samples of a chunk that is not empty."""
        mono = to_mono(chunk, self._channel)
        high, low = float(mono.max()), float(mono.min())
        if not np.isfinite(high - low):
            seconds = (self.frames + int(np.argmin(np.isfinite(mono)))) / self._sample_rate
            raise AudioError(
                f"{self._name} contains NaN or infinity, first at {seconds:.3f} s. "
                "Check the step that produced it."
            )
        self._peak = max(self._peak, high, -low)
        if self._channel is None and chunk.shape[1] > 1:
            self._energy += float(np.einsum("i,i", mono, mono))
            self._unrelated_energy += float(np.einsum("ij,ij", chunk, chunk)) / chunk.shape[1] ** 2
        self.frames += len(mono)
        return mono

    @property
    def is_over_scale(self) -> bool:
        return self._peak > _SUSPICIOUS_PEAK

    def warn_about_level(self) -> None:
        if self.is_over_scale:
            warn(
                f"{self._name} peaks at {self._peak:.0f}, but full scale is 1. If these are floats "
                "at int16 scale, divide them by 32768."
            )
        elif self._energy < _CANCELLED * self._unrelated_energy:
            result = "is digital silence" if self._peak == 0 else "loses most of its sound"
            warn(
                f"{self._name} {result} once averaged, as its channels cancel. "
                "Choose one with `channel`."
            )
        elif self._peak == 0:
            warn(
                f"{self._name} is digital silence (every sample is 0), so results for it "
                "mean little."
            )
