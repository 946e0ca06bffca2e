"""Pitch: how much of it a sound has, and lending one to a whisper, as a vocoder does."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples
from speechzoo.tasks.silero_vad.scoring import Floats

_PITCH_HZ = 150
_GLIDE, _GLIDE_HZ = 0.2, 1.5  # The VAD takes a steady pitch for music.
_BASS_HZ = 300  # A voice is strongest below this, and falls by 6 dB an octave. A whisper is not.
_FORMANT_BINS = 4  # to each side, or 125 Hz


def mean_around(values: Floats | NDArray[np.bool_], reach: int) -> Floats:
    """Of each value and `reach` more to each side, along the last axis. Zeros lie beyond it."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)])
    means: Floats = sliding_window_view(padded, 2 * reach + 1, axis=-1).mean(-1, np.float32)
    return means


def periodicity(frames: Samples, reach: int) -> Floats:
    """The share of the energy around each frame of 32 ms that repeats at 60 to 400 Hz."""
    size = frames.shape[1]
    correlation = np.fft.irfft(np.abs(np.fft.rfft(frames, 2 * size)) ** 2).astype(np.float32)
    repeating = correlation[:, size // 13 : size // 2].max(axis=1)
    energy = np.maximum(mean_around(correlation[:, 0], reach), 1e-12)
    shares: Floats = np.divide(mean_around(repeating, reach), energy)
    return shares


def voiced(samples: Samples, rate: int, frame: int) -> Samples:
    """A buzz with the formants of these samples."""
    time = np.arange(len(samples)) / rate
    cycles = np.cumsum(_PITCH_HZ * (1 + _GLIDE * np.sin(2 * np.pi * _GLIDE_HZ * time))) / rate
    pulses = np.diff(cycles % 1, prepend=0).astype(np.float32)

    window = np.sin(np.pi * np.arange(frame, dtype=np.float32) / frame)
    formants = mean_around(np.abs(_spectra(samples, window)), _FORMANT_BINS)
    formants /= np.maximum(np.fft.rfftfreq(frame, 1 / rate) / _BASS_HZ, 1)
    halves = (np.fft.irfft(formants * _spectra(pulses, window)) * window).reshape(-1, 2, frame // 2)
    buzz: Samples = (halves[:-1, 1] + halves[1:, 0]).ravel()[: len(samples)].astype(np.float32)
    return buzz


def _spectra(samples: Samples, window: Samples) -> NDArray[np.complex128]:
    """Of frames that overlap by half. Each sample lies in two."""
    hop = len(window) // 2
    frames = sliding_window_view(np.pad(samples, (hop, 2 * hop)), len(window))[::hop]
    return np.fft.rfft(frames * window)
