"""The original Distill-MOS, from Microsoft's package distillmos."""

from pathlib import Path

import numpy as np
import soundfile
import torch

from speechzoo.bundle.session import Array
from speechzoo.errors import require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_conversion.torch_files import read_torch_file

__all__ = ["Reference"]

_RATE = 16_000


class Reference:
    """Runs the checkpoint `original`, with the steps of the package's own command.

    That command reads files through torchaudio's compiled part, so soundfile reads them here.
    """

    packages = ("distillmos", "xls-r-sqa", "torchaudio")

    def __init__(self, original: Path) -> None:
        self._resampler = import_torchaudio().transforms.Resample
        package = require("distillmos", "reference")
        self.original = package.ConvTransformerSQAModel(load_weights=False).eval()
        self.original.load_state_dict(read_torch_file(original)["model"])

    def score_file(self, path: Path) -> float:
        """Of the first channel."""
        frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return self.score_array(frames[:, 0], rate)

    def score_array(self, clip: Array, rate: int) -> float:
        """Of float32 or 16-bit samples."""
        x = torch.tensor(clip / np.float32(32768) if clip.dtype == np.int16 else clip)[None]
        if rate != _RATE:
            x = self._resampler(rate, _RATE)(x)
        with torch.no_grad():
            return float(self.original(x))

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        clips = audio if probe.call == "score_batch" else [audio]
        return {"scores": np.array([[self.score_array(clip, rate)] for clip in clips], np.float32)}
