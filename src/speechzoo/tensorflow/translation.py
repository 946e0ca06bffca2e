"""An ONNX graph as a TensorFlow function, node by node, through the table of operators."""

import hashlib
import inspect
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.session import Array
from speechzoo.errors import ExportError, first_line
from speechzoo.tasks.offers import Values
from speechzoo.tensorflow.operators import OPERATORS
from speechzoo.tensorflow.operators.common import UntranslatableError

OPSET = 18

_SMALLEST_VARIABLE = 64  # elements; smaller weights stay in the graph as constants
_CONSTANT_TYPES = {"float": np.float32, "floats": np.float32, "int": np.int64, "ints": np.int64}
_INSTEAD = "speechzoo.tensorflow.as_function runs any bundle inside TensorFlow."

Function: TypeAlias = tf.types.experimental.PolymorphicFunction

Value: TypeAlias = Array | tf.Tensor
"""A numpy array while it is constant, a tensor once it depends on an input."""

Scope = Mapping[str, Value]


class Translator:
    """Translates graphs that share one set of weights. What is constant is computed at once.

    Attributes:
        weights: Frozen variables, one for each distinct array. As constants they would be copied
            into every function that uses them, and again into its gradient.
    """

    def __init__(self, *, variables: bool = True, unroll: bool = False) -> None:
        """`unroll` writes out short loops of fixed length: LiteRT holds no loop inside another."""
        self.weights: dict[str, tf.Variable] = {}
        self._variables, self._unroll = variables, unroll

    def translate(
        self,
        model: onnx.ModelProto,
        origin: str,
        *,
        constants: Values | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> Function:
        """A traced `tf.function` with the graph's input names, returning its outputs by name.

        Args:
            origin: Names the graph in errors.
            constants: Values for some inputs, which the function then does not take.
            shapes: Fixed shapes for some inputs.
        """
        if refused := sorted(set(_refusals(model))):
            raise _refusal(origin, "; ".join(refused))
        graph, constants, shapes = model.graph, constants or {}, shapes or {}
        inputs = [_spec(value, shapes.get(value.name)) for value in graph.input]
        specs = [spec for spec in inputs if spec.name not in constants]
        known = {
            spec.name: np.asarray(constants[spec.name], spec.dtype.as_numpy_dtype)
            for spec in inputs
            if spec.name in constants
        }
        signature = inspect.Signature(
            [inspect.Parameter(s.name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for s in specs]
        )

        def run(*args: tf.Tensor, **kwargs: tf.Tensor) -> dict[str, tf.Tensor]:
            given = known | signature.bind(*args, **kwargs).arguments
            outputs = self._run(graph, [given[value.name] for value in graph.input], {})
            return {
                value.name: tf.ensure_shape(output, _spec(value).shape)
                for value, output in zip(graph.output, outputs, strict=True)
            }

        run.__signature__ = signature  # type: ignore[attr-defined]
        function: Function = tf.function(run, input_signature=specs, autograph=False)
        try:
            function.get_concrete_function()
        except UntranslatableError as error:
            raise _refusal(origin, str(error)) from error
        return function

    def _run(
        self, graph: onnx.GraphProto, inputs: Sequence[Value], outer: Scope
    ) -> list[tf.Tensor]:
        local: dict[str, Value] = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        local.update(zip((value.name for value in graph.input), inputs, strict=True))
        scope = ChainMap(local, dict(outer))
        for node in graph.node:
            results = self._evaluate(node, scope)
            if any(node.output[len(results) :]):
                raise UntranslatableError(f"{node.op_type} with {len(node.output)} outputs")
            local.update(zip(node.output, results, strict=False))
        return [self._tensor(scope[value.name]) for value in graph.output]

    def _evaluate(self, node: onnx.NodeProto, scope: Scope) -> list[Value]:
        attributes = {item.name: self._attribute(item, scope) for item in node.attribute}
        if node.op_type == "Constant":
            [(kind, value)] = attributes.items()
            return [np.asarray(value, _CONSTANT_TYPES.get(kind.removeprefix("value_")))]
        if node.op_type == "Scan":
            attributes["unroll"] = self._unroll
        inputs = [scope[name] if name else None for name in node.input]
        has_body = any(item.HasField("g") for item in node.attribute)  # which sees the whole scope
        if has_body or any(map(tf.is_tensor, inputs)):
            return _apply(node, list(map(self._tensor, inputs)), attributes)
        with tf.init_scope(), tf.device("CPU"):  # eagerly, outside the function being traced
            tensors = [None if value is None else tf.constant(value) for value in inputs]
            return [np.asarray(result) for result in _apply(node, tensors, attributes)]

    def _attribute(self, attribute: onnx.AttributeProto, scope: Scope) -> object:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.GraphProto):
            return lambda *inputs: self._run(value, inputs, scope)
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    def _tensor(self, value: Value | None) -> tf.Tensor:
        if not isinstance(value, np.ndarray):
            return value
        is_weight = value.dtype.kind == "f" and value.size >= _SMALLEST_VARIABLE
        if is_weight and self._variables:
            return tf.convert_to_tensor(self._variable(value))
        return tf.constant(value)

    def _variable(self, array: Array) -> tf.Variable:
        key = f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
        if key not in self.weights:
            with tf.init_scope():
                self.weights[key] = tf.Variable(array, trainable=False)
        return self.weights[key]


def translate_graph(
    translator: Translator,
    bundle: Bundle,
    name: str,
    *,
    constants: Values | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
) -> Function:
    """One of a bundle's graphs, whose file has been checked, through `Translator.translate`."""
    if bundle.manifest.precision == "int8":
        raise ExportError(
            f"{bundle.manifest.name} is an int8 bundle, and its rounding and MatMulInteger have "
            f"no TensorFlow translation. Translate the fp32 one. {_INSTEAD}"
        )
    path = bundle.path(bundle.manifest.graphs[name].file)
    model = onnx.load(path, load_external_data=False)
    return translator.translate(model, str(path), constants=constants, shapes=shapes)


def _apply(
    node: onnx.NodeProto, inputs: Sequence[tf.Tensor], attributes: Mapping[str, object]
) -> list[Value]:
    try:
        result = OPERATORS[node.op_type](*inputs, **attributes)
    except UntranslatableError as error:
        raise UntranslatableError(f"{node.op_type} with {error}") from error
    except (TypeError, ValueError, tf.errors.OpError) as error:  # TensorFlow's own refusal
        raise UntranslatableError(f"{node.op_type} as used here ({first_line(error)})") from error
    return result if isinstance(result, list) else [result]


def _refusal(origin: str, what: str) -> ExportError:
    return ExportError(f"{origin} has no TensorFlow translation for {what}. {_INSTEAD}")


def _spec(value: onnx.ValueInfoProto, fixed: Sequence[int] | None = None) -> tf.TensorSpec:
    tensor = value.type.tensor_type
    sizes = [axis.dim_value if axis.HasField("dim_value") else None for axis in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return tf.TensorSpec(sizes if fixed is None else fixed, dtype, value.name)


def _refusals(model: onnx.ModelProto) -> Iterator[str]:
    """All that the table lacks, so that one message can name it."""
    for opset in model.opset_import:
        if not opset.domain and opset.version != OPSET:
            yield f"opset {opset.version}"
    for node in _nodes(model.graph):
        if node.op_type == "Constant":
            known = {"value", *(f"value_{kind}" for kind in _CONSTANT_TYPES)}
        elif node.op_type in OPERATORS and not node.domain:
            parameters = inspect.signature(OPERATORS[node.op_type]).parameters.values()
            known = {item.name for item in parameters if item.kind is item.KEYWORD_ONLY}
        else:
            yield f"the operator {node.op_type}"
            continue
        for attribute in node.attribute:
            if attribute.name not in known:
                yield f"the attribute {attribute.name} of {node.op_type}"


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)
