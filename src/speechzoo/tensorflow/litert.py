"""A bundle's graph as a LiteRT file of builtin operators, for audio of one length and rate.

With the sizes fixed, the translation computes all that depends on them, such as a spectrogram's
framing and filterbank. What is left has static shapes, which LiteRT needs.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import flatbuffers
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import Source
from speechzoo.bundle.manifest import LICENSE, GraphInfo
from speechzoo.bundle.parity import compare, worst
from speechzoo.bundle.report import Deviation, Tolerance
from speechzoo.bundle.session import Array
from speechzoo.errors import ExportError, VerificationError, first_line
from speechzoo.files import atomic_output, expand_home
from speechzoo.probes import Observation, Probe
from speechzoo.tasks import Task
from speechzoo.tasks.offers import FixedGraph
from speechzoo.tensorflow.translation import Translator, translate_graph

_TOLERANCE = Tolerance("max_abs", 1e-3)
_PROBE_SECONDS = 3  # at least; a shorter graph is called again and again


@dataclass(frozen=True)
class LiteRtFile:
    """What `save_tflite` wrote: the size of its `waveform`, and its worst deviations."""

    samples: int
    sample_rate: int
    deviations: list[Deviation]


def save_tflite(
    source: Source,
    file: str | os.PathLike[str],
    *,
    seconds: float | None = None,
    sample_rate: int | None = None,
    revision: str | None = None,
    overwrite: bool = False,
) -> LiteRtFile:
    """Write a LiteRT file that takes one `waveform`, `[1, samples]`, and any `state`.

    Its outputs are the graph's. It takes its place only if they lie within 1e-3 of the bundle's on
    speech, noisy speech and silence. `seconds` and `sample_rate` default to the family's choice.
    """
    model = Task.load(source, revision)
    bundle = model.bundle
    if (fixed_graph := model.offer().fixed_graph) is None:
        raise ExportError(
            f"A {bundle.manifest.task} bundle has no LiteRT form. On a phone, run its ONNX "
            "graphs with onnxruntime."
        )
    fixed = fixed_graph(seconds, sample_rate)
    with atomic_output(expand_home(file), overwrite=overwrite) as partial, tf.device("CPU"):
        content = _label(_convert(bundle, fixed), bundle, fixed)
        deviations = _check(content, model, fixed)
        partial.write_bytes(content)
    return LiteRtFile(fixed.samples, fixed.sample_rate, deviations)


def _shapes(info: GraphInfo, fixed: FixedGraph) -> dict[str, list[int]]:
    """Of the inputs that the file takes, in the graph's order."""
    sizes = {"batch": 1, "samples": fixed.samples}
    return {
        port.name: [axis if isinstance(axis, int) else sizes[axis] for axis in port.axes]
        for port in info.inputs
        if port.name not in fixed.constants
    }


def _convert(bundle: Bundle, fixed: FixedGraph) -> bytes:
    shapes = _shapes(bundle.manifest.graphs[fixed.name], fixed)
    module = tf.Module()  # a function gets a signature, and so its names, only through an owner
    translator = Translator(variables=False, unroll=True)
    module.run = translate_graph(
        translator, bundle, fixed.name, constants=fixed.constants, shapes=shapes
    )
    functions = [module.run.get_concrete_function()]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(functions, module)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        return bytes(converter.convert())
    except Exception as error:  # its ConverterError is not public
        missing = re.search(r"^(?:TF Select|Custom) ops: (.+)", str(error), re.MULTILINE)
        cause = f"it has no builtin operator for {missing[1]}" if missing else first_line(error)
        raise ExportError(
            f"LiteRT cannot hold {bundle.manifest.name}: {cause}. On a phone, run its ONNX graph "
            "with onnxruntime."
        ) from error


def _label(content: bytes, bundle: Bundle, fixed: FixedGraph) -> bytes:
    """Give inputs and outputs the graph's names and order, and state the rate and the licence.

    The converter sorts them by name, which would hand a caller who counts the state first.
    """
    manifest = bundle.manifest
    info = manifest.graphs[fixed.name]
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    [signature] = model.signatureDefs
    main = model.subgraphs[signature.subgraphIndex]
    ports = [*signature.inputs, *signature.outputs]
    for port in ports:
        main.tensors[port.tensorIndex].name = port.name
    indices = {port.name.decode(): port.tensorIndex for port in ports}
    main.inputs = [indices[name] for name in _shapes(info, fixed)]
    main.outputs = [indices[port.name] for port in info.outputs]

    model.description = (
        f"{manifest.name}: {fixed.samples} samples at {fixed.sample_rate} Hz. "
        f"Weights: {manifest.license.name}."
    )
    if LICENSE in manifest.files:
        bundle.check([LICENSE])
        buffer, entry = schema.BufferT(), schema.MetadataT()
        buffer.data = np.frombuffer(bundle.path(LICENSE).read_bytes(), np.uint8)
        entry.name, entry.buffer = LICENSE, len(model.buffers)
        model.buffers.append(buffer)
        model.metadata.append(entry)
    model.buffers = [_AlignedBuffer(buffer.data) for buffer in model.buffers]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The format asks for 16-byte alignment, so that weights can be used in place.

    TensorFlow's Python writer leaves that out, and LiteRT then warns and makes a copy.
    """

    def __init__(self, data: Array | None) -> None:
        super().__init__()
        self.data = data

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return int(super().Pack(builder))


@dataclass
class _Chunked:
    """Runs a fixed graph over a recording, chunk by chunk, carrying its own state."""

    bundle: Bundle
    shapes: dict[str, list[int]]
    run: Callable[..., dict[str, Array]]

    def observe(self, probe: Probe) -> Observation:
        inputs = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        results: dict[str, list[Array]] = {}
        for chunk in probe.inputs["audio"].reshape(-1, *self.shapes["waveform"]):
            outputs = self.run(**inputs | {"waveform": chunk})
            if "state" in inputs:
                inputs["state"] = outputs.pop("next_state")
            for name, array in outputs.items():
                results.setdefault(name, []).append(array)
        return results


def _check(content: bytes, model: Task, fixed: FixedGraph) -> list[Deviation]:
    with warnings.catch_warnings():  # it has moved to a package that would be one more to install
        warnings.filterwarnings("ignore", r"\s*Warning: tf.lite.Interpreter is deprecated")
        interpreter = tf.lite.Interpreter(model_content=content)
    bundle, graph = model.bundle, model.graph(fixed.name)
    shapes = _shapes(bundle.manifest.graphs[fixed.name], fixed)
    litert = _Chunked(bundle, shapes, interpreter.get_signature_runner())
    onnx = _Chunked(bundle, shapes, lambda **inputs: graph.run(**inputs, **fixed.constants))

    cases = [(probe, onnx.observe(probe)) for probe in _probes(fixed)]
    tolerances = {quantity: _TOLERANCE for _, expected in cases for quantity in expected}
    deviations = worst(compare(litert, cases, tolerances))
    if failed := [str(item) for item in deviations if not item.passed]:
        raise VerificationError(
            f"The LiteRT file does not give the bundle's answers, so it was not written: "
            f"{'; '.join(failed)}. Try another version of TensorFlow."
        )
    return deviations


def _probes(fixed: FixedGraph) -> Iterator[Probe]:
    chunks = -(-_PROBE_SECONDS * fixed.sample_rate // fixed.samples)
    clip = read_audio(builtin_speech())
    speech = resample(clip.samples, clip.sample_rate, fixed.sample_rate)
    speech = np.resize(speech, chunks * fixed.samples)
    noise = np.random.default_rng(0).normal(0, 0.02, len(speech)).astype(np.float32)
    for name, audio in {"speech": speech, "noisy": speech + noise, "silence": 0 * speech}.items():
        yield Probe(name, "run", {"audio": audio})
