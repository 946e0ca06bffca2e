"""One graph specification to one self-contained, reproducible ONNX file."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import helper, numpy_helper

from speechzoo import __version__
from speechzoo.bundle import GraphInfo, Port
from speechzoo.errors import ExportError, first_line
from speechzoo_models.graph import GraphSpec, Input, Output

__all__ = ["export_graph"]

OPSET = 18
IR_VERSION = 8  # the pair that onnxruntime 1.17 and every later release load
_LAYOUT_OPERATORS = {"Concat", "Gather", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}
_SMALLEST_HALVED = 256  # elements; below this, the Cast node outweighs the saving


def export_graph(
    spec: GraphSpec, path: Path, metadata: Mapping[str, str] | None = None, *, half: bool = False
) -> GraphInfo:
    """Write ``spec`` to ``path``.

    With ``half``, weights that float16 holds exactly are stored in it, and cast back at load.
    """
    model = _trace(spec)
    inputs = _name_axes(spec, spec.inputs, model.graph.input)
    outputs = _name_axes(spec, spec.outputs, model.graph.output)
    for graph in _all_graphs(model.graph):
        _strip(graph)
        if foreign := sorted({node.op_type for node in graph.node if node.domain}):
            raise ExportError(
                f"The graph {spec.name} needs operators outside the ONNX standard: "
                f"{', '.join(foreign)}. See docs/exportable.md for replacements."
            )
    if half:
        _store_as_half(model.graph)

    model.ir_version = IR_VERSION
    model.producer_name, model.producer_version = "speechzoo", __version__
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    contract = {
        f"{side}.{port.name}": f"{port}: {port.doc}" if port.doc else str(port)
        for side, ports in (("input", inputs), ("output", outputs))
        for port in ports
    }
    helper.set_model_props(model, {**(metadata or {}), **contract, **spec.metadata})
    path.write_bytes(model.SerializeToString(deterministic=True))
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as error:
        raise ExportError(f"The graph {spec.name} is not valid: {first_line(error)}.") from error
    return GraphInfo(path.name, inputs, outputs, dict(spec.metadata))


def _trace(spec: GraphSpec) -> onnx.ModelProto:
    dynamic = tuple(
        {index: axis for index, axis in enumerate(port.axes) if isinstance(axis, str)} or None
        for port in spec.inputs
    )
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
            onnxscript.optimizer.optimize_ir(program.model)
            onnxscript.optimizer.optimize_ir(
                program.model, output_size_limit=2**31, should_fold=_only_rearranges
            )
            opset = program.model.opset_imports[""]
            if opset != OPSET:
                raise ValueError(f"the exporter gave opset {opset}, not {OPSET}")
            return program.model_proto
    except (Exception, SystemExit) as error:  # an exporter has been known to call exit(0)
        root: BaseException = error
        while root.__cause__ is not None:
            root = root.__cause__
        raise ExportError(
            f"The graph {spec.name} failed to export: {type(root).__name__}: {first_line(root)}. "
            "SPEECHZOO_DEBUG=1 shows where; docs/exportable.md lists the usual causes."
        ) from error


class _Positional(torch.nn.Module):
    """Gives every module one signature, whatever defaults or ``*args`` its own has."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.network(*inputs)


def _only_rearranges(node: Any) -> bool:
    """Fold a reordering of weights at any size, so that the runtime can pack them at load."""
    if node.op_type not in _LAYOUT_OPERATORS:
        return False
    if node.op_type == "Gather":  # it may also repeat its data many times over
        data, indices = (value.const_value for value in node.inputs)
        return bool(indices.size <= data.shape[node.attributes.get_int("axis", 0)])
    return True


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


def _name_axes(spec: GraphSpec, declared: Sequence[Input | Output], values: Any) -> list[Port]:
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
        if len(found) != len(port.axes) or any(
            size is not None and size != axis for size, axis in zip(found, port.axes, strict=True)
        ):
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


def _all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _all_graphs(attribute.g)


def _strip(graph: onnx.GraphProto) -> None:
    """Remove the exporter's stack traces, which hold local paths and postdate IR version 8."""
    parts: list[Any] = [graph, *graph.node, *graph.initializer]
    for part in (*parts, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")


def _store_as_half(graph: onnx.GraphProto) -> None:
    casts = []
    for tensor in graph.initializer:
        if tensor.data_type != onnx.TensorProto.FLOAT or np.prod(tensor.dims) < _SMALLEST_HALVED:
            continue
        values = numpy_helper.to_array(tensor)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if np.array_equal(halved, values):
            name, stored = tensor.name, f"{tensor.name}.fp16"
            tensor.CopyFrom(numpy_helper.from_array(halved, stored))
            casts.append(helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
