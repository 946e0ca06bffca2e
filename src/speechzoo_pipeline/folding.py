"""Cutting a traced graph in two: what depends on its inputs, and what depends on weights alone.

The first part is the *body*. The second, the *folding*, runs once: at export, or when a blueprint
is filled. So a network may do any arithmetic on its weights in `forward`, at no cost to a call.
"""

from collections.abc import Collection
from dataclasses import dataclass

import onnx
import onnx_ir as ir
from onnx import helper

# A DequantizeLinear is there to keep the stored weights small. The rest give no fixed tensor.
_NEVER_FOLDED = ("DequantizeLinear", "Bernoulli", "Multinomial", "Random", "Sequence", "Optional")


@dataclass(frozen=True)
class Folding:
    """The arithmetic on weights, as a graph from trained tensors to what the body reads.

    Attributes:
        sources: For each output, the trained tensors from which it derives.
    """

    graph: onnx.GraphProto
    sources: dict[str, frozenset[str]]


def hide_values(graph: ir.Graph, names: Collection[str]) -> list[ir.Value]:
    """Turn initializers into inputs, so that no optimisation can look at their values."""
    hidden = [graph.initializers.pop(name) for name in list(graph.initializers) if name in names]
    for value in hidden:
        value.const_value = None
        graph.inputs.append(value)
    return hidden


def cut_folding(graph: ir.Graph, trained: list[ir.Value]) -> Folding:
    """Remove from a graph, loops included, all that does not depend on its real inputs."""
    sources = {value: frozenset([str(value.name)]) for value in trained}
    sources |= {value: frozenset() for value in graph.initializers.values()}
    moved = []
    for node in list(graph.all_nodes()):
        inputs = [value for value in node.inputs if value is not None]
        if _can_fold(node) and all(value in sources for value in inputs):
            moved.append(node)
            derived_from = frozenset[str]().union(*(sources[value] for value in inputs))
            sources |= dict.fromkeys(node.outputs, derived_from)

    computed = [value for node in moved for value in node.outputs]
    for index, value in enumerate(computed):  # two loops' bodies may use the same name
        value.name = f"folded.{index}"
    is_moved = set(moved).__contains__
    needed = [
        value
        for value in (*trained, *computed)
        if not all(is_moved(reader) for reader in value.consumers())
    ]

    used = {value for node in moved for value in node.inputs} | set(needed)
    constants = [value for value in graph.initializers.values() if value in used]
    proto = helper.make_graph(
        nodes=[ir.serde.serialize_node(node) for node in moved],
        name="folding",
        inputs=[ir.serde.serialize_value(value) for value in trained if value in used],
        outputs=[],
        initializer=[_initializer(value) for value in constants],
    )
    outputs = {}
    for value in needed:
        inner = str(value.name)
        value.name = _stored_name(inner, sources[value])
        outputs[value.name] = sources[value]
        proto.node.append(helper.make_node("Identity", [inner], [value.name]))
        proto.output.append(ir.serde.serialize_value(value))

    for node in reversed(moved):
        assert node.graph is not None
        node.graph.remove(node)
        for index in range(len(node.inputs)):
            node.replace_input_with(index, None)
    for value in trained:
        graph.inputs.remove(value)
    for value in list(graph.initializers.values()):  # onnxruntime warns of any that no node reads
        if not value.uses() and not value.is_graph_output():
            graph.initializers.pop(str(value.name))
    return Folding(proto, outputs)


def _can_fold(node: ir.Node) -> bool:
    has_body = any(
        attribute.type == ir.AttributeType.GRAPH for attribute in node.attributes.values()
    )
    gives_result = any(value.is_graph_output() for value in node.outputs)
    is_excluded = any(word in node.op_type for word in _NEVER_FOLDED)
    return not (has_body or gives_result or is_excluded)


def _initializer(value: ir.Value) -> onnx.TensorProto:
    assert value.const_value is not None
    tensor = ir.serde.serialize_tensor(value.const_value)
    tensor.name = str(value.name)
    return tensor


def _stored_name(inner: str, sources: frozenset[str]) -> str:
    """A name by which someone who looks at the graph can tell the layer."""
    if not sources:
        return f"table/{inner}"
    layer = max(sources)  # of a weight and its bias or statistics, most often the weight
    return f"weights/{layer}" if layer == inner else f"weights/{layer}/{inner}"
