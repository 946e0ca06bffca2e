"""What Silero's own ONNX file and its labels must be, given that no checksum vouches for them.

Silero's example feeds `input`, and takes the first output by position, so names are not assumed.
"""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from speechzoo.bundle.manifest import MAIN_GRAPH, GraphInfo, Port
from speechzoo.bundle.providers import CPU
from speechzoo.errors import CheckpointError, first_line
from speechzoo.originals.onnx_files import check_self_contained
from speechzoo.tasks.silero_stt.decoder import BLANK, SPACE
from speechzoo.tasks.silero_stt.task import authors_batch
from speechzoo_conversion.silero_stt.catalogue import MIN_SAMPLES, SAMPLE_RATE
from speechzoo_conversion.silero_stt.probes import noisy_speech

_FLOAT = "tensor(float)"
_LENGTHS = (MIN_SAMPLES, 40_001, 30 * SAMPLE_RATE)  # the last is the longest piece by default
_SUM_TOLERANCE = 1e-3

Session = Any
"""`onnxruntime.InferenceSession`, which is untyped."""


def read_labels(path: Path) -> list[str]:
    try:
        labels = msgspec.json.decode(path.read_text("utf-8-sig"), type=list[str])
    except ValueError as error:
        raise _refusal(path, f"it is no JSON list of labels ({first_line(error)})") from error
    if BLANK not in labels or SPACE not in labels:
        raise _refusal(path, "its labels lack the blank or the space")
    return labels


def check_graph(model: bytes, path: Path, label_count: int) -> GraphInfo:
    """Run the file's content, `model`, on speech of several lengths, and describe its interface."""
    check_self_contained(model, path)
    session = _open(model, path)
    waveform, output = _ports(session, path, label_count)
    speech = noisy_speech(SAMPLE_RATE).astype(np.float32)
    frames = 0
    for length in _LENGTHS:
        batch = authors_batch(np.resize(speech, length), waveform.axes[0], MIN_SAMPLES)
        try:
            [scores] = session.run([output.name], {waveform.name: batch})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise _refusal(path, f"it fails on {length} samples ({first_line(error)})") from error
        if scores.ndim != 3 or scores.shape[::2] != (len(batch), label_count):
            wanted = f"[{len(batch)}, frames, {label_count} labels]"
            raise _refusal(path, f"it gives {list(scores.shape)}, not {wanted}")
        if scores.shape[1] <= frames:
            raise _refusal(path, "it does not give more frames for longer audio")
        if not ((scores >= 0).all() and (np.abs(scores.sum(2) - 1) < _SUM_TOLERANCE).all()):
            raise _refusal(path, "its outputs are not probabilities")
        frames = scores.shape[1]
    return GraphInfo(f"{MAIN_GRAPH}.onnx", [waveform], [output], {"sample_rate": str(SAMPLE_RATE)})


def _open(model: bytes, path: Path) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions; do not print them too
    try:
        return onnxruntime.InferenceSession(model, options, providers=[CPU], enable_fallback=False)
    except Exception as error:
        cause = f"onnxruntime {onnxruntime.__version__} cannot load it ({first_line(error)})"
        raise _refusal(path, cause) from error


def _ports(session: Session, path: Path, label_count: int) -> tuple[Port, Port]:
    inputs, output = session.get_inputs(), session.get_outputs()[0]
    if [(port.type, len(port.shape)) for port in inputs] != [(_FLOAT, 2)]:
        found = "; ".join(f"{port.name} {port.type} {port.shape}" for port in inputs) or "nothing"
        raise _refusal(path, f"it takes {found}, not one float32 [batch, samples]")
    if output.type != _FLOAT:
        raise _refusal(path, f"it gives {output.type}, not float32")
    [waveform] = inputs
    batch = waveform.shape[0] if isinstance(waveform.shape[0], int) else "batch"
    audio = f"Mono audio at 16 kHz, from -1 to 1, extended with zeros to {MIN_SAMPLES} samples."
    labels = "Of each of the labels in the manifest's settings."
    return (
        Port(waveform.name, "float32", [batch, "samples"], audio),
        Port(output.name, "float32", [batch, "frames", label_count], labels),
    )


def _refusal(path: Path, cause: str) -> CheckpointError:
    return CheckpointError(
        "{path} cannot serve as Silero STT: {cause}. Download or copy it again, or export the "
        "model from its TorchScript file: speechzoo-export model=silero_stt",
        path=path,
        cause=cause,
    )
