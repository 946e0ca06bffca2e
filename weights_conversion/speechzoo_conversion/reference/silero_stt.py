"""The original Silero STT: the user's own TorchScript file, fed as Silero's loader feeds it."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from speechzoo.errors import CheckpointError
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.silero_vad import reference as silero_vad
from speechzoo_conversion.torchscript import as_written, load_script

__all__ = ["Reference"]

MIN_SAMPLES = 12800  # Silero's `prepare_model_input` appends zeros up to this length


class Reference:
    def __init__(self, original: Path) -> None:
        self.path = original
        self._script = load_script(original)
        self.labels = _labels(self._script, original)
        _patch_old_stft(self._script)

    def observe(self, probe: Probe) -> Observation:
        if probe.call == "vad":
            return {"vad": silero_vad.Reference().observe(probe)["probabilities"]}
        probabilities = self.probabilities(silero_vad.as_waveform(probe))
        if probe.call == "best_labels":
            return {"best_labels": probabilities.argmax(1).tolist()}
        return {"probabilities": probabilities.numpy()}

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
        if not isinstance(scores, Tensor) or scores.shape[::2] != (1, len(self.labels)):
            raise _not_stt(self.path, f"it does not return [batch, frames, {len(self.labels)}]")
        return scores[0]


def are_probabilities(scores: Tensor) -> bool:
    return bool((scores >= 0).all() and ((scores.sum(-1) - 1).abs() < 1e-3).all())


def _labels(script: Any, path: Path) -> list[str]:
    labels = getattr(script, "labels", None)
    if not isinstance(labels, list | tuple) or not all(isinstance(item, str) for item in labels):
        raise _not_stt(path, f"its class, {script.original_name}, has no list of labels")
    if "_" not in labels or " " not in labels:
        raise _not_stt(path, "its labels lack the blank or the space")
    return list(labels)


def _patch_old_stft(script: Any) -> None:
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
        f"{path} is not a Silero STT model: {reason}. "
        "Check that model= names the checkpoint's family."
    )
