"""torchaudio's default resampler, in numpy.

Its filter is short, and lets through some of what lies above the new Nyquist frequency. Distill-MOS
hears that: a better resampler moves a score by as much as a whole point.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechzoo.audio.decoder import Samples

_ZERO_CROSSINGS = 6  # of the sinc, to either side
_ROLLOFF = 0.99  # the cutoff, as a share of the lower Nyquist frequency


def resample_as_torchaudio(samples: Samples, source: int, target: int) -> Samples:
    """`torchaudio.transforms.Resample(source, target)`, to within float32's rounding."""
    if source == target:
        return samples
    # Each period of `step` samples gives `phases` new ones, each by a filter of its own.
    common = math.gcd(source, target)
    step, phases = source // common, target // common
    cutoff = _ROLLOFF * min(step, phases)  # in zero crossings to a period
    reach = math.ceil(_ZERO_CROSSINGS * step / cutoff)
    nearest = np.arange(phases) * step // phases  # the old sample at or before each new one
    filters = _filters(nearest[:, None] + np.arange(-reach, reach + 1), step, cutoff)

    periods = len(samples) // step + 1
    padded = np.pad(samples, (reach, reach + step))
    neighbours = sliding_window_view(padded, 2 * reach + 1)
    resampled = np.empty((periods, phases), np.float32)
    for phase, (first, taps) in enumerate(zip(nearest, filters, strict=True)):
        resampled[:, phase] = np.einsum("ij,j", neighbours[first::step][:periods], taps)
    length = math.ceil(np.float32(phases * len(samples) / step))  # rounded as in torchaudio
    return resampled.reshape(-1)[:length]


def _filters(positions: np.ndarray, step: int, cutoff: float) -> Samples:
    """A sinc under a Hann window, `[phases, taps]`, at these old samples of a period."""
    phases = len(positions)
    centres = np.arange(phases, dtype=np.float32) / np.float32(phases)  # float32 in torchaudio too
    crossings = (positions / step - centres[:, None]) * cutoff
    crossings = crossings.clip(-_ZERO_CROSSINGS, _ZERO_CROSSINGS)
    window = np.cos(crossings * np.pi / _ZERO_CROSSINGS / 2) ** 2
    filters: Samples = (np.sinc(crossings) * window * cutoff / step).astype(np.float32)
    return filters
