"""TorchScript operators as Python calls.

An operator on tensors is PyTorch's own. Arithmetic on sizes and lists uses Python's operators
instead, which leave a length symbolic where PyTorch's would fix it to that of the example.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from speechzoo.errors import CheckpointError, first_line
from speechzoo_models.layers import LSTM, STFT


class Spectrum(NamedTuple):
    """Stands for the complex result of `stft`, because ONNX has no complex arithmetic."""

    real: Tensor
    imaginary: Tensor

    def as_real(self) -> Tensor:
        return torch.stack([self.real, self.imaginary], -1)


def _extend(items: list[Any], more: list[Any]) -> list[Any]:
    items.extend(more)
    return items


def _equal(first: Tensor, second: Tensor) -> bool:
    """Old attention code asks this only to learn whether it was given one tensor or several."""
    return first is second


def _matmul(first: Tensor, second: Tensor) -> Tensor:
    """onnxruntime's optimiser gives wrong results for a transposed tensor times a vector."""
    return (first @ second.unsqueeze(1)).squeeze(-1) if second.dim() == 1 else first @ second


_ALWAYS: dict[str, Callable[..., Any]] = {
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::TupleIndex": operator.getitem,
    "prim::Uninitialized": lambda: None,
    "prim::unchecked_cast": lambda value: value,
    "prim::device": lambda tensor: tensor.device,
    "prim::dtype": lambda tensor: tensor.dtype,
    "prim::is_nested": lambda tensor: False,
    "prim::NumToTensor": lambda number: number,  # how a traced module holds a size
    "aten::__getitem__": operator.getitem,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::append": lambda items, item: _extend(items, [item]),
    "aten::dim": lambda tensor: tensor.dim(),
    "aten::equal": _equal,
    "aten::format": lambda text, *_: text,  # only ever the wording of an error
    "aten::is_autocast_enabled": lambda *_: True,  # keeps attention off its fused kernels
    "aten::len": lambda items: items.shape[0] if isinstance(items, Tensor) else len(items),
    "aten::list": list,
    "aten::matmul": _matmul,
    "aten::numel": lambda tensor: tensor.numel(),
    "aten::size": lambda tensor, *axis: tensor.size(*axis) if axis else list(tensor.shape),
    "aten::warn": lambda *_: None,
}

_WITHOUT_TENSORS: dict[str, Callable[..., Any]] = {
    **{
        f"aten::{name}": getattr(operator, name)
        for name in ("mul", "floordiv", "neg", "eq", "ne", "lt", "le", "gt", "ge")
    },
    "aten::add": lambda a, b, scale=1: a + b * scale,
    "aten::add_": lambda a, b, scale=1: _extend(a, b) if isinstance(a, list) else a + b * scale,
    "aten::sub": lambda a, b, scale=1: a - b * scale,
    "aten::div": lambda a, b, rounding=None: a // b if rounding else a / b,
    "aten::floor_divide": operator.floordiv,
    "aten::remainder": operator.mod,
    "aten::ceil": math.ceil,
    "aten::floor": math.floor,
    "aten::slice": lambda items, start, stop, step: items[start:stop:step],
    "aten::__not__": operator.not_,
    "aten::Bool": bool,
    "aten::Float": torch.sym_float,
    "aten::Int": torch.sym_int,
    "aten::ScalarImplicit": lambda number: number,
    "prim::max": lambda *items: max(*items) if len(items) == 1 else torch.sym_max(*items),
    "prim::min": lambda *items: min(*items) if len(items) == 1 else torch.sym_min(*items),
}

_ON_SPECTRUM: dict[str, Callable[[Spectrum], Tensor]] = {
    "aten::abs": lambda z: (z.real * z.real + z.imaginary * z.imaginary).sqrt(),
    "aten::real": lambda z: z.real,
    "aten::imag": lambda z: z.imaginary,
    "aten::view_as_real": Spectrum.as_real,
}


def call(kind: str, schema: str, values: list[Any]) -> Any:
    """The result of one node. An operator that cannot be replayed is an error that names it."""
    function = _find(kind, schema, values)
    try:
        return function(*values)
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CheckpointError(f"the operator {kind} fails: {first_line(error)}") from error


def _find(kind: str, schema: str, values: list[Any]) -> Callable[..., Any]:
    if values and isinstance(values[0], Spectrum) and kind != "prim::unchecked_cast":
        if kind not in _ON_SPECTRUM:
            raise _unknown(f"{kind} on a complex spectrum")
        return _ON_SPECTRUM[kind]
    if kind in _ALWAYS:
        return _ALWAYS[kind]
    if kind in _WITHOUT_TENSORS and not any(isinstance(value, Tensor) for value in values):
        return _WITHOUT_TENSORS[kind]
    namespace, name = kind.split("::")
    if namespace not in ("aten", "prim") or not schema.startswith(kind):
        raise _unknown(kind)

    parsed = torch._C.parse_schema(schema)
    try:
        overloads = getattr(getattr(torch.ops, namespace), name)
        function = getattr(overloads, parsed.overload_name or "default")
    except AttributeError:
        raise _unknown(kind) from None
    keywords = [argument.name for argument in parsed.arguments if argument.kwarg_only]
    split = len(values) - len(keywords)
    return lambda *given: function(
        *given[:split], **dict(zip(keywords, given[split:], strict=True))
    )


def named(schema: str, values: list[Any]) -> dict[str, Any]:
    """A node's inputs under the names that its schema gives them."""
    names = [argument.name for argument in torch._C.parse_schema(schema).arguments]
    return dict(zip(names, values, strict=True))


class Stft(nn.Module):
    """One `aten::stft` node, whose input the TorchScript before it has padded already."""

    def __init__(self, node: dict[str, Any]) -> None:
        super().__init__()
        if node["onesided"] is False or node.get("center") or node["self"].dim() != 2:
            raise _unknown("aten::stft, other than one-sided on [batch, samples],")
        size, window = node["n_fft"], node["window"]
        if window is None:
            window = torch.ones(node["win_length"] or size)
        if node["normalized"]:
            window = window / math.sqrt(size)
        self.stft = STFT(size, node["hop_length"], window=window, padding="valid")

    def forward(self, node: dict[str, Any]) -> Spectrum | Tensor:
        spectrum = Spectrum(*self.stft(node["self"]))
        return spectrum if node["return_complex"] else spectrum.as_real()


class Lstm(nn.Module):
    """One `aten::lstm` node, which the exporter would unroll to the length of the example."""

    def __init__(self, node: dict[str, Any]) -> None:
        super().__init__()
        if "input" not in node or not node["has_biases"]:
            raise _unknown("aten::lstm, packed or without biases,")
        sizes = (node["input"].shape[2], node["hx"][0].shape[2])
        self.lstm = LSTM(*sizes, node["num_layers"], node["bidirectional"])
        self.lstm.load_state_dict(dict(zip(self.lstm.state_dict(), node["params"], strict=True)))

    def forward(self, node: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
        time = 1 if node["batch_first"] else 0
        output, (hidden, cell) = self.lstm(node["input"].transpose(time, 1), None, node["hx"])
        return output.transpose(time, 1), hidden, cell


LAYERS: dict[str, Callable[[dict[str, Any]], nn.Module]] = {"aten::stft": Stft, "aten::lstm": Lstm}
"""Operators that a layer replaces. It is built from, and called with, the node's `named` inputs."""


def _unknown(what: str) -> CheckpointError:
    return CheckpointError(f"the operator {what} is unknown to the converter")
