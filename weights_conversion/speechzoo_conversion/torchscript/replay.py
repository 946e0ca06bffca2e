"""Runs a frozen TorchScript graph as ordinary PyTorch calls, which the exporter can follow.

This needs no knowledge of the architecture. Branches and loops are decided in Python, so only
the path taken is exported, and `operators` replaces the few calls that would not export.
"""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.jit._freeze import freeze  # torch 2.16 no longer has it as `torch.jit.freeze`

from speechzoo.errors import CheckpointError, first_line
from speechzoo_conversion.torchscript import operators
from speechzoo_models.layers import STFT

Slots = dict[str, Any]
"""Every value computed so far, under its name in the graph or its attribute path."""


@dataclass(frozen=True)
class Block:
    inputs: list[str]
    nodes: list["Node"]
    outputs: list[str]


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: list[str]
    outputs: list[str]
    blocks: tuple[Block, ...] = ()
    schema: str = ""


class Replay(nn.Module):
    """Computes what `script.forward` does. Call it once on real input before exporting it.

    That first call builds `layers`, which take the place of the operators that do not export.
    """

    def __init__(self, script: torch.jit.ScriptModule) -> None:
        super().__init__()
        try:
            with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation
                frozen = freeze(script.eval(), optimize_numerics=False)
        except RuntimeError as error:
            raise CheckpointError(f"its graph cannot be frozen: {first_line(error)}") from error
        self.layers = nn.ModuleDict()
        self._weights = {weight.data_ptr() for weight in script.parameters()}
        self._constants: Slots = {}
        self._tensors: dict[str, str] = {}  # slot -> the attribute of this module that holds it
        owner = next(frozen.graph.inputs()).debugName()
        self._program = self._read(frozen.graph, {owner: ("self", frozen._c)})

    def forward(self, *inputs: Any) -> Any:
        slots = self._constants | {slot: getattr(self, at) for slot, at in self._tensors.items()}
        return self._run(self._program, [None, *inputs], slots)[0]

    def _read(self, block: Any, modules: dict[str, tuple[str, Any]]) -> Block:
        """Copy a block into plain Python objects, and its constants into this module."""
        nodes = []
        for node in block.nodes():
            kind, inputs, outputs = node.kind(), _names(node.inputs()), _names(node.outputs())
            if kind == "prim::Constant":
                self._keep(outputs[0], node.output().toIValue())
            elif kind in ("prim::GetAttr", "prim::SetAttr") and inputs[0] in modules:
                # Freezing leaves the attributes that are ever written. Each becomes a slot.
                prefix, module = modules[inputs[0]]
                path, value = f"{prefix}/{node.s('name')}", module.getattr(node.s("name"))
                if isinstance(value, torch.ScriptModule):
                    modules[outputs[0]] = (path, value)
                else:
                    self._keep(path, value)
                    nodes.append(
                        Node("prim::unchecked_cast", inputs[1:] or [path], outputs or [path])
                    )
            else:
                blocks = tuple(self._read(inner, modules) for inner in node.blocks())
                nodes.append(Node(kind, inputs, outputs, blocks, node.schema()))
        return Block(_names(block.inputs()), nodes, _names(block.outputs()))

    def _keep(self, slot: str, value: Any) -> None:
        if not isinstance(value, Tensor):
            self._constants[slot] = value
        elif value.dim() == 0 and value.dtype == torch.int64:  # part of a traced module's sizes
            self._constants[slot] = int(value)
        elif slot not in self._tensors:
            name = self._tensors[slot] = f"constant_{len(self._tensors)}"
            if value.data_ptr() in self._weights:  # Only these may be stored at half precision.
                self.register_parameter(name, nn.Parameter(value.detach().clone().contiguous()))
            else:
                self.register_buffer(name, value.detach().clone().contiguous())

    def _run(self, block: Block, arguments: list[Any], slots: Slots) -> list[Any]:
        slots.update(zip(block.inputs, arguments, strict=True))
        for node in block.nodes:
            results = self._step(node, [slots[name] for name in node.inputs], slots)
            slots.update(zip(node.outputs, results, strict=True))
        return [slots[name] for name in block.outputs]

    def _step(self, node: Node, values: list[Any], slots: Slots) -> list[Any]:
        if node.kind == "prim::If":
            return self._run(_branch(node, values[0]), [], slots)
        if node.kind == "prim::Loop":
            trips, going, *carried = values
            for trip in range(trips):
                if not going:
                    break
                going, *carried = self._run(node.blocks[0], [trip, *carried], slots)
            return carried
        if node.kind in ("prim::ListUnpack", "prim::TupleUnpack"):
            return list(values[0])
        if node.kind == "prim::RaiseException":
            raise CheckpointError(f"the model raised an error of its own: {values[0]}")
        if node.kind in operators.LAYERS:
            name, arguments = (
                "at_" + node.outputs[0].replace(".", "_"),
                operators.named(node.schema, values),
            )
            if name not in self.layers:
                self.layers[name] = operators.LAYERS[node.kind](arguments)
            result = self.layers[name](arguments)
        else:
            result = operators.call(node.kind, node.schema, values)
        return list(result) if len(node.outputs) > 1 else [result] * len(node.outputs)


def first_stft(script: torch.jit.ScriptModule, waveform: Tensor) -> STFT | None:
    """The transform that the model applies first, even if something later cannot be replayed."""
    layers = nn.ModuleDict()
    with contextlib.suppress(CheckpointError), torch.no_grad():
        replay = Replay(script)
        layers = replay.layers
        replay(waveform)
    return next((one.stft for one in layers.values() if isinstance(one, operators.Stft)), None)


def _branch(node: Node, condition: Any) -> Block:
    """The arm to follow. A check of the input's size has no place in the exported graph."""
    if isinstance(condition, torch.SymBool):
        for arm, other in (node.blocks, node.blocks[::-1]):
            if any(inner.kind == "prim::RaiseException" for inner in other.nodes):
                return arm
    return node.blocks[0 if condition else 1]


def _names(values: Iterator[Any]) -> list[str]:
    return [value.debugName() for value in values]
