"""The original Silero STT: the user's TorchScript file, and the decoder of Silero's package."""

import math
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from speechzoo.errors import CheckpointError, require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.silero_stt.catalogue import MIN_SAMPLES
from speechzoo_conversion.silero_vad import reference as silero_vad
from speechzoo_conversion.torchscript.files import Script, as_written, load_script

__all__ = ["Reference"]

TimedWord = tuple[str, float, float]


class Reference:
    packages = ("silero", "silero-vad")

    def __init__(self, original: Path) -> None:
        self.path = original
        self._script = load_script(original)
        self.labels = _labels(self._script, original)
        _check_arguments(self._script, original)
        _patch_old_stft(self._script)

    def observe(self, probe: Probe) -> Observation:
        if probe.call == "vad":
            return {"vad": silero_vad.Reference().observe(probe)["probabilities"]}
        if probe.call == "decode":
            text, words = self.decode(probe.inputs["best_labels"], probe.inputs["seconds"])
            return {"decoded": [text, *words]}

        waveform = silero_vad.as_waveform(probe)
        probabilities = self.probabilities(waveform)
        if probe.call == "probabilities":
            return {"probabilities": probabilities.numpy()}
        best_labels = probabilities.argmax(1).tolist()
        if probe.call == "best_labels":
            return {"best_labels": best_labels}
        text, words = self.decode(best_labels, len(waveform) / probe.inputs["sample_rate"])
        return {"text": text.split(" "), "words": words}

    def decode(self, best_labels: Sequence[int], seconds: float) -> tuple[str, list[TimedWord]]:
        """Silero's decoder, with our one departure from it: no word ends after the clip does."""
        decoder = _import_utilities().Decoder(self.labels)
        frames = functional.one_hot(torch.tensor(best_labels), len(self.labels))
        with warnings.catch_warnings(action="ignore"):  # of a repeat that has nothing before it
            result = decoder(frames, seconds, word_align=True)
        text, words = (result, []) if isinstance(result, str) else result
        latest = math.floor(round(seconds * 100, 6)) / 100
        return text, [
            (word["word"], min(float(word["start_ts"]), latest), min(float(word["end_ts"]), latest))
            for word in words
        ]

    def probabilities(self, waveform: Tensor) -> Tensor:
        """`[samples]` -> `[frames, labels]`. A release that gives logarithms gets a softmax."""
        scores = self.scores(waveform)
        return scores if are_probabilities(scores) else scores.softmax(1)

    @torch.no_grad()
    def scores(self, waveform: Tensor) -> Tensor:
        """`[samples]` -> `[frames, labels]`, as the file returns them."""
        batch = functional.pad(waveform, (0, max(MIN_SAMPLES - len(waveform), 0)))[None]
        try:
            with as_written(), warnings.catch_warnings(action="ignore"):  # of the old form of stft
                result = self._script(batch)
        except (RuntimeError, torch.jit.Error) as error:
            cause = str(error).strip().splitlines()[-1][:200]  # after TorchScript's traceback
            raise _not_stt(self.path, f"it fails on a waveform: {cause}") from error
        # A release that exposes inner layers is expected to return them after its output.
        scores = result[0] if isinstance(result, tuple | list) and result else result
        shape = scores.shape if isinstance(scores, Tensor) else ()
        if len(shape) != 3 or (shape[0], shape[2]) != (1, len(self.labels)):
            raise _not_stt(self.path, f"it does not return [batch, frames, {len(self.labels)}]")
        frames: Tensor = scores[0]
        return frames


def are_probabilities(scores: Tensor) -> bool:
    return bool((scores >= 0).all() and ((scores.sum(-1) - 1).abs() < 1e-3).all())


def _import_utilities() -> ModuleType:
    """Silero's `utils`. It imports torchaudio only to read files, so an empty module will do.

    The real one does not load beside a CPU build of torch.
    """
    empty = ModuleType("torchaudio")
    sys.modules.setdefault("torchaudio", empty)
    try:
        return require("silero.utils", "reference")
    finally:
        if sys.modules["torchaudio"] is empty:
            del sys.modules["torchaudio"]


def _labels(script: Script, path: Path) -> list[str]:
    labels = getattr(script, "labels", None)
    if not isinstance(labels, list | tuple) or not all(isinstance(item, str) for item in labels):
        raise _not_stt(path, f"its class, {script.original_name}, has no list of labels")
    if "_" not in labels or " " not in labels:
        raise _not_stt(path, "its labels lack the blank or the space")
    return list(labels)


def _check_arguments(script: Script, path: Path) -> None:
    if not script._c._has_method("forward"):
        raise _not_stt(path, f"its class, {script.original_name}, has no forward method")
    further = script.forward.schema.arguments[2:]  # after `self` and the waveform
    if required := [argument.name for argument in further if not argument.has_default_value()]:
        raise _not_stt(path, f"besides a waveform, its forward needs {', '.join(required)}")


def _patch_old_stft(script: Script) -> None:
    """Say `return_complex=False` where a file from before torch 1.8 says nothing. In memory only.

    That was the default then, and torch 2 refuses to assume it.
    """
    graph, copy = script.forward.graph, script.inlined_graph
    if not any(map(_is_old_stft, copy.findAllNodes("aten::stft"))):
        return
    torch._C._jit_pass_inline(graph)
    for node in filter(_is_old_stft, graph.findAllNodes("aten::stft")):
        with graph.insert_point_guard(node):
            node.replaceInput(_return_complex(node), graph.insertConstant(False))


def _is_old_stft(node: Any) -> bool:
    value = node.inputsAt(_return_complex(node))
    return bool(value.node().kind() == "prim::Constant" and value.toIValue() is None)


def _return_complex(node: Any) -> int:
    arguments = torch._C.parse_schema(node.schema()).arguments
    return [argument.name for argument in arguments].index("return_complex")


def _not_stt(path: Path, reason: str) -> CheckpointError:
    return CheckpointError(
        "{path} is not a Silero STT model: {reason}. "
        "Check that model= names the checkpoint's family.",
        path=path,
        reason=reason,
    )
