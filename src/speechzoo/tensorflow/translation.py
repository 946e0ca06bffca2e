"""An ONNX graph as a TensorFlow function, node by node, through the table of operators."""

import hashlib
import inspect
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from speechzoo.errors import ExportError, first_line
from speechzoo.tensorflow.operators import OPERATORS
from speechzoo.tensorflow.operators.common import UnsupportedError

OPSET = 18

_SMALLEST_VARIABLE = 64  # elements; smaller weights stay in the graph as constants
_CONSTANT_TYPES = {"float": np.float32, "floats": np.float32, "int": np.int64, "ints": np.int64}
_INSTEAD = "speechzoo.tensorflow.as_function runs any bundle inside TensorFlow."

Scope = Mapping[str, Any]
"""Values by name: numpy arrays while they are constant, tensors once they are computed."""


class Translator:
    """Translates graphs that share one set of weights.

    Attributes:
        weights: Frozen variables, one for each distinct array. As constants they would be copied
            into every function that uses them, and again into its gradient.
    """

    def __init__(self) -> None:
        self.weights: dict[str, tf.Variable] = {}

    def translate(self, model: onnx.ModelProto, origin: str) -> Any:
        """A traced `tf.function` with the graph's input names, returning its outputs by name."""
        if refused := sorted(set(_refusals(model))):
            raise ExportError(
                f"{origin} has no TensorFlow translation for {'; '.join(refused)}. {_INSTEAD}"
            )
        graph = model.graph
        specs = [_spec(value) for value in graph.input]
        signature = inspect.Signature(
            [inspect.Parameter(s.name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for s in specs]
        )

        def run(*args: tf.Tensor, **kwargs: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = self._run(graph, signature.bind(*args, **kwargs).args, {})
            return {
                value.name: tf.ensure_shape(output, _spec(value).shape)
                for value, output in zip(graph.output, outputs, strict=True)
            }

        run.__signature__ = signature  # type: ignore[attr-defined]
        function = tf.function(run, input_signature=specs, autograph=False)
        try:
            function.get_concrete_function()
        except UnsupportedError as error:
            raise ExportError(
                f"{origin} has no TensorFlow translation for {error}. {_INSTEAD}"
            ) from error
        return function

    def _run(
        self, graph: onnx.GraphProto, inputs: Sequence[tf.Tensor], outer: Scope
    ) -> list[tf.Tensor]:
        local: dict[str, Any] = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        local.update(zip((value.name for value in graph.input), inputs, strict=True))
        scope = ChainMap(local, dict(outer))
        for node in graph.node:
            results = self._apply(node, scope)
            if any(node.output[len(results) :]):
                raise UnsupportedError(f"{node.op_type} with {len(node.output)} outputs")
            local.update(zip(node.output, results, strict=False))
        return [self._tensor(scope[value.name]) for value in graph.output]

    def _apply(self, node: onnx.NodeProto, scope: Scope) -> list[Any]:
        attributes = {item.name: self._attribute(item, scope) for item in node.attribute}
        inputs = [scope[name] if name else None for name in node.input]
        if node.op_type == "Constant":
            [(kind, value)] = attributes.items()
            return [np.asarray(value, _CONSTANT_TYPES.get(kind.removeprefix("value_")))]
        if node.op_type == "Cast" and isinstance(inputs[0], np.ndarray):  # float16 storage
            return [inputs[0].astype(helper.tensor_dtype_to_np_dtype(attributes["to"]))]
        try:
            result = OPERATORS[node.op_type](*map(self._tensor, inputs), **attributes)
        except UnsupportedError as error:
            raise UnsupportedError(f"{node.op_type} with {error}") from error
        except (TypeError, ValueError) as error:  # TensorFlow's own refusal of a type or shape
            raise UnsupportedError(f"{node.op_type} as used here ({first_line(error)})") from error
        return result if isinstance(result, list) else [result]

    def _attribute(self, attribute: onnx.AttributeProto, scope: Scope) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.GraphProto):
            return lambda *inputs: self._run(value, inputs, scope)
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    def _tensor(self, value: Any) -> tf.Tensor:
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype.kind != "f" or value.size < _SMALLEST_VARIABLE:
            return tf.constant(value)
        return tf.convert_to_tensor(self._variable(value))

    def _variable(self, array: NDArray[Any]) -> tf.Variable:
        key = f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
        if key not in self.weights:
            with tf.init_scope():
                self.weights[key] = tf.Variable(array, trainable=False)
        return self.weights[key]


def _spec(value: onnx.ValueInfoProto) -> tf.TensorSpec:
    tensor = value.type.tensor_type
    shape = [axis.dim_value if axis.HasField("dim_value") else None for axis in tensor.shape.dim]
    return tf.TensorSpec(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type), value.name)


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
