"""The original Silero VAD: its TorchScript file, and its package's own segmentation."""

from pathlib import Path

import numpy as np
import torch

from speechzoo.errors import require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.torchscript.files import as_written, load_script

__all__ = ["Reference"]

_FILE = "silero_vad.jit"


class Reference:
    """Runs `original`, or without one the file that comes with the package."""

    packages = ("silero-vad",)

    def __init__(self, original: Path | None = None) -> None:
        threads = torch.get_num_threads()
        self._package = require("silero_vad", "export")
        torch.set_num_threads(threads)  # importing the package sets it to one
        self._model = load_script(original or Path(self._package.__path__[0], "data", _FILE))

    @torch.no_grad()
    def observe(self, probe: Probe) -> Observation:
        waveform, rate = as_waveform(probe), probe.inputs["sample_rate"]
        with as_written():
            if probe.call == "detect":
                spans = self._package.get_speech_timestamps(waveform, self._model, 0.5, rate)
                return {"segments": [[span["start"], span["end"]] for span in spans]}
            return {"probabilities": self._model.audio_forward(waveform[None], rate)[0].numpy()}


def as_waveform(probe: Probe) -> torch.Tensor:
    """A probe's audio, which is 16-bit PCM to keep bundles small, from -1 to 1."""
    return torch.from_numpy(probe.inputs["audio"].astype(np.float32) / 32768)
