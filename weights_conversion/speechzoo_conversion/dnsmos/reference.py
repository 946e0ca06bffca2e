"""The original DNSMOS, from Microsoft's package speechmos."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.bundle.session import Array
from speechzoo.errors import require
from speechzoo.probes import Observation, Probe

__all__ = ["Reference"]

_RATE = 16_000
_WINDOW_SAMPLES = 144_160
_FIRST_LOSS_SECONDS = 17  # from this length on, the original drops windows that hold new audio
_SCORES = ("ovrl_mos", "sig_mos", "bak_mos", "p808_mos")


class Reference:
    """Runs P.835's file `original`, and P.808's beside it.

    With `original_windows`, every clip gets the package's own score. Otherwise a clip of 17 s or
    more is given to the package a window at a time, so that it drops none.
    """

    packages = ("speechmos", "librosa", "onnxruntime")

    def __init__(self, original: Path, original_windows: bool = False) -> None:
        package = require("speechmos.dnsmos", "reference")
        self.original = package.DNSMOS(str(original), str(original.with_name("model_v8.onnx")))
        self._load = package.librosa.load
        self._original_windows = original_windows

    def score_file(self, path: Path) -> Array:
        """`[4]`, in the order of our outputs."""
        seconds = soundfile.info(path).duration
        if self._original_windows or seconds < _FIRST_LOSS_SECONDS:
            scores = self.original(str(path), _RATE, False)
            return np.array([scores[name] for name in _SCORES])
        audio, _ = self._load(path, sr=_RATE)
        starts = _RATE * np.arange(len(audio) // _RATE - 9)
        windows = [audio[start : start + _WINDOW_SAMPLES] for start in starts]
        mean: Array = np.mean([self.score_array(window, _RATE) for window in windows], axis=0)
        return mean

    def score_array(self, clip: Array, rate: int) -> Array:
        """The same for float32 or 16-bit samples. The package resamples only files."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "clip.wav")
            soundfile.write(path, clip, rate, "PCM_16" if clip.dtype == np.int16 else "FLOAT")
            return self.score_file(path)

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        clips = audio if probe.call == "score_batch" else [audio]
        return {"scores": np.array([self.score_array(clip, rate) for clip in clips], np.float32)}
