"""From a decoder's channels to checked mono samples."""

import math

import numpy as np

from speechzoo.audio.decoder import Samples
from speechzoo.errors import AudioError

_HIGHEST_PEAK = 16.0  # 24 dB over full scale: beyond any overshoot, below any PCM-scaled speech.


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


def check_level(samples: Samples, name: str, first: int, sample_rate: int) -> None:
    """Refuse samples that are not finite or not to scale. They begin at frame `first`."""
    # Both find any NaN, and on a live chunk they take a quarter of the time of `max` and `min`.
    peak = max(samples.item(samples.argmax()), -samples.item(samples.argmin()))
    if not math.isfinite(peak):
        frame = first + int(np.argwhere(~np.isfinite(samples))[0, 0])
        raise AudioError(
            "{path} contains NaN or infinity, first at {time:.3f} s. "
            "Check the step that produced it.",
            path=name,
            time=frame / sample_rate,
        )
    if peak > _HIGHEST_PEAK:
        raise AudioError(
            "{path} reaches {peak:.0f}, but full scale is 1. Scale it down: floats at int16 scale "
            "are divided by 32768.",
            path=name,
            peak=peak,
        )
