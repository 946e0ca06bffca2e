"""One graph specification to one self-contained, reproducible ONNX file."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxscript.optimizer
import torch
from msgspec.structs import replace
from onnx import helper

from speechzoo.bundle.describe import port_metadata
from speechzoo.bundle.embedding import fold, write_graph
from speechzoo.bundle.manifest import GraphInfo, Port
from speechzoo.bundle.session import Array
from speechzoo.errors import ExportError, first_line
from speechzoo_models.graph import Axes, GraphSpec, Input, Output
from speechzoo_pipeline.folding import Folding, cut_folding, hide_values

__all__ = ["export_graph"]

OPSET = 18
IR_VERSION = 8  # the pair that onnxruntime 1.17 and every later release load
_SMALLEST_HALVED = 256  # elements; below this, the Cast node outweighs the saving
_LARGEST_CONSTANT = 8192  # elements that the optimiser may compute; more are left to the folding


@dataclass(frozen=True)
class TracedGraph:
    """A graph with no trained value in it. `speechzoo.bundle.embedding` puts them in."""

    info: GraphInfo
    body: onnx.ModelProto
    folding: Folding

    def body_bytes(self) -> bytes:
        return bytes(self.body.SerializeToString(deterministic=True))

    def folding_bytes(self) -> bytes:
        """Empty if there is nothing to fold."""
        if not self.folding.graph.output:
            return b""
        model = helper.make_model(self.folding.graph)
        _set_versions(model)
        return bytes(model.SerializeToString(deterministic=True))


def export_graph(
    spec: GraphSpec, path: Path, metadata: Mapping[str, str] | None = None, *, half: bool = False
) -> GraphInfo:
    """Write ``spec`` to ``path``, with all arithmetic on weights done.

    With ``half``, what derives from parameters is stored as float16, and cast back at load.
    """
    traced = trace_graph(spec, metadata)
    tensors = named_tensors(spec)
    arrays = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
    weights = fold(traced.folding_bytes(), arrays)
    if half:
        parameters = {name for name, t in tensors.items() if isinstance(t, torch.nn.Parameter)}
        learned = [name for name, used in traced.folding.sources.items() if used & parameters]
        _store_as_half(traced.body.graph, weights, learned)
    write_graph(path, traced.body_bytes(), weights)
    del weights  # The checker reads a copy of its own.
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as error:
        raise ExportError(f"The graph {spec.name} is not valid: {first_line(error)}.") from error
    return replace(traced.info, file=path.name)


def trace_graph(
    spec: GraphSpec,
    metadata: Mapping[str, str] | None = None,
    *,
    largest_constant: int = _LARGEST_CONSTANT,
) -> TracedGraph:
    """Trace ``spec``, check it against what it declares, and describe it in its metadata."""
    model, folding = _trace(spec, largest_constant)
    inputs = _name_axes(spec, spec.inputs, model.graph.input)
    outputs = _name_axes(spec, spec.outputs, model.graph.output)
    for graph in (*all_graphs(model.graph), folding.graph):
        _strip(graph)
        if foreign := sorted({node.op_type for node in graph.node if node.domain}):
            raise ExportError(
                f"The graph {spec.name} needs operators outside the ONNX standard: "
                f"{', '.join(foreign)}. See docs/exportable.md for replacements."
            )
    _set_versions(model)
    info = GraphInfo(f"{spec.name}.onnx", inputs, outputs, dict(spec.metadata))
    helper.set_model_props(model, {**(metadata or {}), **port_metadata(info), **spec.metadata})
    return TracedGraph(info, model, folding)


def named_tensors(spec: GraphSpec) -> dict[str, torch.Tensor]:
    """A graph's trained tensors, under the names that the tracer gives them."""
    return dict(_Positional(spec.module).state_dict(keep_vars=True))


def _set_versions(model: onnx.ModelProto) -> None:
    """Our own version is added with the weights, so that a release makes no blueprint stale."""
    model.ir_version = IR_VERSION
    model.producer_name = "speechzoo"
    model.ClearField("producer_version")
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))


def _trace(spec: GraphSpec, largest_constant: int) -> tuple[onnx.ModelProto, Folding]:
    """PyTorch's export, optimised, and cut into a body and a folding (see `folding.py`)."""
    dynamic = tuple(_dynamic_axes(port) for port in spec.inputs)
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                _Positional(spec.module).eval(),
                tuple(port.example for port in spec.inputs),
                input_names=[port.name for port in spec.inputs],
                output_names=[port.name for port in spec.outputs],
                dynamic_shapes=(dynamic,),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            assert program is not None
            model = program.model
            trained = hide_values(model.graph, named_tensors(spec))
            onnxscript.optimizer.optimize_ir(model, output_size_limit=largest_constant)
            if model.opset_imports[""] != OPSET:
                raise ValueError(f"the exporter gave opset {model.opset_imports['']}, not {OPSET}")
            folding = cut_folding(model.graph, trained)
            return ir.serde.serialize_model(model), folding
    except (Exception, SystemExit) as error:  # an exporter has been known to call exit(0)
        root: BaseException = error
        while root.__cause__ is not None:
            root = root.__cause__
        raise ExportError(
            f"The graph {spec.name} failed to export: {type(root).__name__}: {first_line(root)}. "
            "SPEECHZOO_DEBUG=1 shows where; docs/exportable.md lists the usual causes."
        ) from error


def _dynamic_axes(port: Input) -> dict[int, str] | None:
    """The names of an input's dynamic axes by position, as the exporter takes them."""
    names = {index: axis for index, axis in enumerate(port.axes) if isinstance(axis, str)}
    return names or None


class _Positional(torch.nn.Module):
    """Gives every module one signature, whatever defaults or ``*args`` its own has."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.network(*inputs)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of much that does not concern a graph; verification is the judge."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)


def _name_axes(
    spec: GraphSpec, declared: Sequence[Input | Output], values: Sequence[onnx.ValueInfoProto]
) -> list[Port]:
    """Give the file's inputs or outputs their declared axes, which must be what was exported."""
    names = [value.name for value in values]
    if names != [port.name for port in declared]:
        raise ExportError(
            f"The graph {spec.name} declares {[port.name for port in declared]} but exported "
            f"{names}. Return one new tensor for each declared output."
        )
    ports = []
    for port, value in zip(declared, values, strict=True):
        tensor = value.type.tensor_type
        found = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
        if not _fits(found, port.axes):
            shape = [size or "dynamic" for size in found]
            raise ExportError(
                f"In the graph {spec.name}, {port.name} is declared as {list(port.axes)} but "
                f"exported as {shape}. If an axis became fixed, the network uses its size as a "
                "Python number; see docs/exportable.md."
            )
        value.type.CopyFrom(helper.make_tensor_type_proto(tensor.elem_type, port.axes))
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        ports.append(Port(port.name, dtype.name, list(port.axes), port.doc))
    return ports


def _fits(sizes: Sequence[int | None], axes: Axes) -> bool:
    """Whether each size that the export fixed is the declared one. None is a dynamic size."""
    if len(sizes) != len(axes):
        return False
    return all(size is None or size == axis for size, axis in zip(sizes, axes, strict=True))


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_graphs(attribute.g)


def _strip(graph: onnx.GraphProto) -> None:
    """Remove the exporter's stack traces, which hold local paths and postdate IR version 8."""
    values = (*graph.input, *graph.output, *graph.value_info)
    for part in (graph, *graph.node, *graph.initializer, *values):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")


def _store_as_half(graph: onnx.GraphProto, weights: dict[str, Array], names: list[str]) -> None:
    casts = []
    for name in names:
        values = weights[name]
        if values.dtype != np.float32 or values.size < _SMALLEST_HALVED:
            continue
        if np.abs(values).max() <= np.finfo(np.float16).max:
            stored = f"{name}.fp16"
            weights[stored] = weights.pop(name).astype(np.float16)
            casts.append(helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
