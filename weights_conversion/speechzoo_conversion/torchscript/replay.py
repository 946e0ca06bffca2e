"""Runs a TorchScript program as ordinary PyTorch calls, which the exporter can follow.

This needs no knowledge of the architecture. Branches and loops are decided in Python, so only
the path that was taken is exported. `Replay.check` shows that other inputs take the same one.
"""

import contextlib
import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensorMode

from speechzoo.errors import first_line
from speechzoo_conversion.torchscript import operators
from speechzoo_conversion.torchscript.errors import InputDependentError, UnsupportedError
from speechzoo_conversion.torchscript.files import Script
from speechzoo_conversion.torchscript.layers import LAYERS, Stft
from speechzoo_conversion.torchscript.program import Block, Node, Slots, Value, read_program
from speechzoo_models.layers import STFT

_CONSTRUCTS = {"prim::If": "a branch (prim::If)", "prim::Loop": "a loop (prim::Loop)"}


class _Decision(NamedTuple):
    """Something that an export fixes: an arm, a number of trips, or an operator's settings."""

    kind: str
    choice: Value


@dataclass
class _Run:
    """One call: the values so far, and the path that led to them."""

    slots: Slots
    path: list[_Decision] = field(default_factory=list)


class Replay(nn.Module):
    """Computes what `script.forward` does. Call it on real input before exporting it.

    That first call builds `layers`, which take the place of the operators that do not export.
    Every call starts from the attributes that the file holds, whatever an earlier one wrote.

    Raises:
        UnsupportedError: Here or in a call, naming what cannot be replayed.
    """

    def __init__(self, script: Script) -> None:
        super().__init__()
        self.program = read_program(script)
        self.layers = nn.ModuleDict()
        self._plain: Slots = {}
        self._tensors: dict[str, str] = {}  # slot -> the attribute of this module that holds it
        trained = {weight.data_ptr() for weight in script.parameters()}
        program = self.program
        for slot, value in (program.defaults | program.constants | program.state).items():
            self._keep(slot, value, trained)

    @property
    def first_stft(self) -> STFT | None:
        """The transform that a call met first, even if it failed later."""
        return next((layer.stft for layer in self.layers.values() if isinstance(layer, Stft)), None)

    def forward(self, *inputs: Tensor) -> Value:
        return self._call(self._start(inputs))

    @torch.no_grad()
    def check(self, examples: Sequence[Tensor], longest: Tensor) -> None:
        """Refuse a program that takes other steps for one of these inputs than for the first.

        For `longest` only shapes are computed. It counts as far as it gets, since a model may
        have a limit of its own.
        """
        runs = [self._start([example]) for example in examples]
        for run in runs:
            self._call(run)
        with _shapes_only(), contextlib.suppress(UnsupportedError):
            runs.append(self._start([longest]))
            self._call(runs[-1])
        for run in runs[1:]:
            for expected, found in zip(runs[0].path, run.path, strict=False):
                if found != expected:
                    construct = _CONSTRUCTS.get(expected.kind, f"the operator {expected.kind}")
                    raise InputDependentError(f"{construct} depends on the input's length")

    def _keep(self, slot: str, value: Value, trained: set[int]) -> None:
        if not isinstance(value, Tensor):
            self._plain[slot] = value
        elif value.dim() == 0 and value.dtype == torch.int64:  # a traced size, or a counter
            self._plain[slot] = int(value)
        else:
            name = self._tensors[slot] = f"constant_{len(self._tensors)}"
            tensor = value.detach().clone().contiguous()
            if value.data_ptr() in trained:  # Only parameters may be stored at half precision.
                self.register_parameter(name, nn.Parameter(tensor, requires_grad=False))
            else:
                self.register_buffer(name, tensor)

    def _start(self, inputs: Sequence[Tensor]) -> _Run:
        """The slots at the start of a call, with copies of all that it may write to."""
        slots = self._plain | {slot: getattr(self, name) for slot, name in self._tensors.items()}
        arguments = self.program.body.inputs[: len(inputs)]
        slots.update(zip(arguments, inputs, strict=True))
        for slot in (*arguments, *self.program.state):
            value = slots[slot]
            slots[slot] = value.clone() if isinstance(value, Tensor) else copy.copy(value)
        return _Run(slots)

    def _call(self, run: _Run) -> Value:
        [result] = self._run_block(self.program.body, run)
        return result

    def _run_block(self, block: Block, run: _Run) -> list[Value]:
        for node in block.nodes:
            self._run_node(node, run)
        return [run.slots[slot] for slot in block.outputs]

    def _run_node(self, node: Node, run: _Run) -> None:
        values = [run.slots[slot] for slot in node.inputs]
        if node.kind == "prim::If":
            results = self._run_block(_choose_arm(node, values[0], run), run)
        elif node.kind == "prim::Loop":
            results = self._run_loop(node, values, run)
        elif node.kind in ("prim::ListUnpack", "prim::TupleUnpack"):
            results = list(values[0])
        elif node.kind == "prim::RaiseException":
            raise UnsupportedError(f"it raises an error of its own ({values[0]})")
        else:
            result = self._run_operator(node, values, run)
            results = list(result) if len(node.outputs) > 1 else [result] * len(node.outputs)
        run.slots.update(zip(node.outputs, results, strict=True))

    def _run_loop(self, node: Node, values: list[Value], run: _Run) -> list[Value]:
        [body] = node.blocks
        most_trips, going, *carried = values
        run.path.append(_Decision(node.kind, most_trips))
        for trip in range(most_trips):
            if not _decide(node, going, run):
                break
            run.slots.update(zip(body.inputs, [trip, *carried], strict=True))
            going, *carried = self._run_block(body, run)
        return carried

    def _run_operator(self, node: Node, values: list[Value], run: _Run) -> Value:
        try:
            if node.kind in LAYERS:
                return self._run_layer(node, operators.by_name(node, values))
            outcome = operators.call(node, values)
        except UnsupportedError:
            raise
        except Exception as error:  # The file chooses the operator, and so the kind of error.
            cause = first_line(error)
            raise UnsupportedError(f"the operator {node.kind} fails ({cause})") from error
        run.path.append(_Decision(node.kind, outcome.fixed))
        return outcome.result

    def _run_layer(self, node: Node, arguments: Slots) -> Value:
        name = node.outputs[0].replace("%", "at_").replace(".", "_")
        if name not in self.layers:
            self.layers[name] = LAYERS[node.kind](arguments)
        return self.layers[name](arguments)


@contextlib.contextmanager
def _shapes_only() -> Iterator[None]:
    """Tensors without values. Their mode would log a traceback for shapes that do not fit."""
    logger = logging.getLogger(FakeTensorMode.__module__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with FakeTensorMode(allow_non_fake_inputs=True):
            yield
    finally:
        logger.disabled = was_disabled


def _choose_arm(node: Node, condition: Value, run: _Run) -> Block:
    """A branch that only checks the input has no place in the exported graph."""
    if_true, if_false = node.blocks
    if if_true.raises != if_false.raises:
        return if_false if if_true.raises else if_true
    return if_true if _decide(node, condition, run) else if_false


def _decide(node: Node, condition: Value, run: _Run) -> bool:
    if isinstance(condition, Tensor):
        raise InputDependentError(f"{_CONSTRUCTS[node.kind]} depends on the input's values")
    choice = bool(condition)
    run.path.append(_Decision(node.kind, choice))
    return choice
