"""A TorchScript module's `forward`, frozen and copied into plain records."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.jit._freeze import freeze  # torch 2.16 no longer has it as `torch.jit.freeze`

from speechzoo.errors import first_line
from speechzoo_conversion.torchscript.errors import UnsupportedError
from speechzoo_conversion.torchscript.files import Script

Value = Any
"""Whatever TorchScript can hold: a tensor, a number, text, None, or a container of those."""

Slots = dict[str, Value]
"""Values under their names in the graph. An attribute of the module goes by its path."""

COPY = "prim::unchecked_cast"
"""The kind of node that gives its input back."""


@dataclass(frozen=True)
class Node:
    """One step, from the slots `inputs` to the slots `outputs`.

    Attributes:
        kind: The operator, such as `aten::conv1d` or `prim::If`.
        schema: The signature of the operator's overload, if it has one.
        blocks: The two arms of a branch, or the body of a loop.
        attribute: What the node reads from or writes to an object.
    """

    kind: str
    inputs: list[str]
    outputs: list[str]
    schema: str = ""
    blocks: tuple["Block", ...] = ()
    attribute: str = ""


@dataclass(frozen=True)
class Block:
    inputs: list[str]
    nodes: list[Node]
    outputs: list[str]

    @property
    def raises(self) -> bool:
        """Whether it always ends in an error."""
        return any(node.kind == "prim::RaiseException" for node in self.nodes)


@dataclass(frozen=True)
class Program:
    """What `forward` does in evaluation mode, with every method and submodule inlined.

    Attributes:
        body: Its inputs are the arguments of `forward`, without `self`.
        defaults: The values of the arguments that a caller may leave out.
        constants: Weights and settings.
        state: The attributes that `forward` writes to, as the file has them.
    """

    body: Block
    defaults: Slots
    constants: Slots
    state: Slots


def read_program(script: Script) -> Program:
    try:
        with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation
            frozen = freeze(script.eval(), optimize_numerics=False)
    except RuntimeError as error:
        raise UnsupportedError(f"its graph cannot be frozen ({first_line(error)})") from error

    owner, *inputs = _names(frozen.graph.inputs())
    reader = _Reader(modules={owner: ("self", frozen._c)})
    graph = reader.read_block(frozen.graph)
    _, *arguments = script.forward.schema.arguments
    defaults = {
        slot: argument.default_value
        for slot, argument in zip(inputs, arguments, strict=True)
        if argument.has_default_value()
    }
    body = Block(inputs, graph.nodes, graph.outputs)
    return Program(body, defaults, reader.constants, reader.state)


@dataclass
class _Reader:
    """Walks torch's own graph, whose objects have no types."""

    modules: dict[str, tuple[str, Any]]
    """The path and the module, for each slot that holds a module."""
    constants: Slots = field(default_factory=dict)
    state: Slots = field(default_factory=dict)

    def read_block(self, block: Any) -> Block:
        nodes = [step for node in block.nodes() if (step := self._read_node(node))]
        return Block(_names(block.inputs()), nodes, _names(block.outputs()))

    def _read_node(self, node: Any) -> Node | None:
        """None for a node that leaves nothing to do at run time."""
        kind, inputs, outputs = node.kind(), _names(node.inputs()), _names(node.outputs())
        if kind == "prim::Constant":
            self.constants[outputs[0]] = node.output().toIValue()
            return None
        if kind in ("prim::GetAttr", "prim::SetAttr"):
            return self._read_access(Node(kind, inputs, outputs, attribute=node.s("name")))
        if kind in ("prim::Enter", "prim::Exit"):
            manager = node.inputsAt(0).type().name()
            if manager != "no_grad":
                raise UnsupportedError(f"it has a `with {manager}` statement")
            return Node(COPY, inputs[:1], outputs)
        blocks = tuple(self.read_block(inner) for inner in node.blocks())
        return Node(kind, inputs, outputs, node.schema(), blocks)

    def _read_access(self, access: Node) -> Node | None:
        """Freezing leaves those of a module's attributes that are written. Each becomes a slot."""
        if access.inputs[0] not in self.modules:
            return access
        prefix, module = self.modules[access.inputs[0]]
        path, value = f"{prefix}.{access.attribute}", module.getattr(access.attribute)
        if isinstance(value, torch.ScriptModule):
            self.modules[access.outputs[0]] = (path, value)
            return None
        self.state[path] = value
        if access.kind == "prim::GetAttr":
            return Node(COPY, [path], access.outputs)
        return Node(COPY, access.inputs[1:], [path])


def _names(values: Iterable[Any]) -> list[str]:
    return [f"%{value.debugName()}" for value in values]
