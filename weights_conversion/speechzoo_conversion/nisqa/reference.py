"""The original NISQA, from its copy on PyPI, which reads audio only from files."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray

from speechzoo.errors import CheckpointError, first_line, require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.torch_files import read_torch_file

__all__ = ["Reference"]

_INSTALL = 'pip install ".[reference]" && pip install --no-deps nisqa==2.0.post2'
# What the original's command line would give it. The files (`deg`) are named later, for each call.
_OPTIONS = {"mode": "predict_file", "deg": "", "ms_channel": None, "tr_device": "cpu"}
_ARCHITECTURE_PREFIXES = ("model", "ms_", "cnn_", "td", "pool")


class Reference:
    """Runs the checkpoint `original`.

    `max_segments` raises the length that it pads clips to. `observe` sets that for itself.
    """

    packages = ("nisqa", "librosa")

    def __init__(self, original: Path, max_segments: int | None = None) -> None:
        with warnings.catch_warnings(action="ignore"):  # of pandas options that it sets
            package = require("nisqa.NISQA_model", "reference", command=_INSTALL)
        checkpoint = read_torch_file(original)
        args = {
            name: value
            for name, value in checkpoint["args"].items()
            if name.startswith(_ARCHITECTURE_PREFIXES)
        }
        if max_segments is not None:
            args["ms_max_segments"] = max_segments
        # Its loader refuses what its own trainer writes, so it gets a copy without the extras.
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            path = str(Path(folder, "weights.tar"))
            torch.save({"args": args, "model_state_dict": checkpoint["model_state_dict"]}, path)
            try:
                self._original = package.nisqaModel({**_OPTIONS, "pretrained_model": path})
            except (AssertionError, KeyError, RuntimeError, TypeError, ValueError) as error:
                raise CheckpointError(
                    f"The original NISQA cannot load {original} ({type(error).__name__}: "
                    f"{first_line(error)}), so there is nothing to verify against. "
                    "Check that its args are complete."
                ) from error
        five_scores = self._original.args["dim"]
        self._predict = package.NL.predict_dim if five_scores else package.NL.predict_mos
        self._data_frame = package.pd.DataFrame

    def score_files(self, *paths: Path, batch_size: int = 1) -> NDArray[np.float32]:
        """`[files, outputs]`, by the function behind the original's command."""
        network, dataset, device = self._original.model, self._original.ds_val, self._original.dev
        dataset.df = self._data_frame({"deg": [str(path) for path in paths]})
        with warnings.catch_warnings(action="ignore"):  # of empty mel bands, which are by design
            scores, _ = self._predict(network, dataset, batch_size, device)
        return np.asarray(scores, np.float32)

    def score_arrays(self, clips: list[NDArray[Any]], rate: int) -> NDArray[np.float32]:
        """The same for clips of float32 or 16-bit samples, written to files without loss."""
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{index}.wav") for index in range(len(clips))]
            for path, clip in zip(paths, clips, strict=True):
                soundfile.write(path, clip, rate, "PCM_16" if clip.dtype == np.int16 else "FLOAT")
            return self.score_files(*paths)

    def observe(self, probe: Probe) -> Observation:
        audio, rate = probe.inputs["audio"], probe.inputs["sample_rate"]
        clips = audio if probe.call == "score_batch" else [audio]
        # The original refuses a clip of more than `max_length` segments, and pads the others to
        # it, which changes no score. Make it long enough: no clip has more segments than frames.
        dataset = self._original.ds_val
        longest_seconds = max(map(len, clips)) / rate
        shortest_hop = dataset.ms_hop_length / 2  # It is rounded down to whole samples.
        dataset.max_length = int(longest_seconds / shortest_hop) + 2
        return {"scores": self.score_arrays(clips, rate)}
