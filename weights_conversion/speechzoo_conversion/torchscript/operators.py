"""TorchScript operators as Python calls.

An operator on tensors is PyTorch's own. Arithmetic on sizes uses Python's operators instead,
which leave a length symbolic where PyTorch's would fix it to that of the example.
"""

import functools
import math
import operator
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from speechzoo_conversion.torchscript.errors import InputDependentError, UnsupportedError
from speechzoo_conversion.torchscript.layers import Spectrum
from speechzoo_conversion.torchscript.program import COPY, Node, Slots, Value

Function = Callable[..., Value]


class Applied(NamedTuple):
    """What an operator gives, and the numbers among its arguments that an export would fix."""

    result: Value
    fixed: tuple[Value, ...] = ()


def _same(value: Value) -> Value:
    return value


def _nothing(*_: Value) -> None:
    return None


def _add_in_place(first: Value, second: Value, scale: int = 1) -> Value:
    first += second if isinstance(first, list) else second * scale
    return first


def _copy(target: Tensor, source: Tensor | float, *_: Value) -> Tensor:
    """The exporter forgets that an assignment to a slice broadcasts."""
    if not isinstance(source, Tensor):
        source = torch.scalar_tensor(source)
    return target.copy_(source.expand_as(target))


def _dropout(tensor: Tensor, probability: float, training: bool) -> Tensor:
    if training and probability:
        raise UnsupportedError("it applies aten::dropout even in evaluation mode")
    return tensor


def _matmul(first: Tensor, second: Tensor) -> Tensor:
    """onnxruntime's optimiser gives wrong results for a transposed tensor times a vector."""
    return (first @ second.unsqueeze(1)).squeeze(-1) if second.dim() == 1 else first @ second


def _size(tensor: Tensor, axis: int | None = None) -> int | list[int]:
    return list(tensor.shape) if axis is None else tensor.shape[axis]


# TorchScript writes a type as a number, and compares `x.dtype` with such numbers.
_DTYPE_NUMBERS = {
    dtype: torch.ops.prim.dtype(torch.empty(0, dtype=dtype))
    for dtype in (
        *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
    )
}

_ON_CONTAINERS: dict[str, Function] = {
    COPY: _same,
    "prim::CreateObject": SimpleNamespace,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::TupleIndex": operator.getitem,
    "prim::Uninitialized": _nothing,
    "aten::__getitem__": operator.getitem,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::_set_item": lambda items, key, item: operator.setitem(items, key, item) or items,
    "aten::append": lambda items, item: _add_in_place(items, [item]),
    "aten::dict": dict,
    "aten::extend": list.extend,
    "aten::insert": list.insert,
    "aten::list": list,
    "aten::pop": lambda items, *where: items.pop(*where),
    "aten::reverse": list.reverse,
    # Messages and gradients play no part in a graph.
    "prim::Print": _nothing,
    "aten::format": lambda text, *_: text,
    "aten::set_grad_enabled": _nothing,
    "aten::warn": _nothing,
}

_ON_ANYTHING_ELSE: dict[str, Function] = {
    "prim::device": lambda tensor: tensor.device,
    "prim::dtype": lambda tensor: _DTYPE_NUMBERS[tensor.dtype],
    "prim::is_nested": lambda tensor: False,
    "prim::NumToTensor": _same,  # how a traced module holds a size
    "aten::copy_": _copy,
    "aten::dim": Tensor.dim,
    "aten::dropout": _dropout,
    "aten::dropout_": _dropout,
    # Old attention code asks this only to learn whether it was given one tensor or several.
    "aten::equal": operator.is_,
    "aten::is_autocast_enabled": lambda *_: True,  # keeps attention off its fused kernels
    "aten::len": lambda items: items.shape[0] if isinstance(items, Tensor) else len(items),
    "aten::matmul": _matmul,
    "aten::numel": lambda tensor: tensor.numel(),
    "aten::size": _size,
}

_ON_NUMBERS: dict[str, Function] = {
    "aten::add": lambda first, second, scale=1: first + second * scale,
    "aten::add_": _add_in_place,
    "aten::sub": lambda first, second, scale=1: first - second * scale,
    "aten::mul": operator.mul,
    "aten::div": lambda first, second, rounding=None: (
        first // second if rounding else first / second
    ),
    "aten::floordiv": operator.floordiv,
    "aten::floor_divide": operator.floordiv,
    "aten::remainder": operator.mod,
    "aten::neg": operator.neg,
    "aten::ceil": math.ceil,
    "aten::floor": math.floor,
    "aten::eq": operator.eq,
    "aten::ne": operator.ne,
    "aten::lt": operator.lt,
    "aten::le": operator.le,
    "aten::gt": operator.gt,
    "aten::ge": operator.ge,
    "aten::__and__": operator.and_,
    "aten::__or__": operator.or_,
    "aten::__not__": torch.sym_not,
    "aten::slice": lambda items, start, stop, step: items[start:stop:step],
    "aten::Bool": lambda number: number != 0,
    "aten::Float": torch.sym_float,
    "aten::Int": torch.sym_int,
    "aten::item": _same,
    "aten::ScalarImplicit": _same,
    "prim::max": lambda *items: max(*items) if len(items) == 1 else torch.sym_max(*items),
    "prim::min": lambda *items: min(*items) if len(items) == 1 else torch.sym_min(*items),
}

# A number that is read out of a tensor stays a tensor, so that the graph goes on computing it.
_ON_ONE_ELEMENT: dict[str, Function] = {
    "aten::item": Tensor.squeeze,
    "aten::Float": lambda tensor: tensor.squeeze().float(),
    "aten::FloatImplicit": lambda tensor: tensor.squeeze().float(),
    "aten::ScalarImplicit": Tensor.squeeze,
    "aten::Bool": lambda tensor: tensor.squeeze().bool(),
    "aten::__not__": Tensor.logical_not,
}

_ON_SPECTRUM: dict[str, Function] = {
    "aten::abs": Spectrum.magnitude,
    "aten::real": lambda spectrum: spectrum.real,
    "aten::imag": lambda spectrum: spectrum.imaginary,
    "aten::view_as_real": Spectrum.as_real,
    "aten::dim": lambda spectrum: spectrum.real.dim(),
    "aten::size": lambda spectrum, *axis: _size(spectrum.real, *axis),
}
_ON_EACH_PART = re.compile(
    "aten::(contiguous|div|mul|permute|reshape|select|slice|squeeze|transpose|unsqueeze|view)"
)

_RANDOM = re.compile(r"aten::(rand(n|int|perm)?(_like)?|bernoulli_?|normal_?|uniform_|multinomial)")
_UNROLLED = re.compile("aten::(gru|rnn_tanh|rnn_relu|_pack_padded_sequence)")
_SIZE_FROM_VALUES = re.compile("aten::(Int|IntImplicit|masked_select|nonzero)|prim::tolist")


def call(node: Node, values: list[Value]) -> Applied:
    """Run a node that has no blocks."""
    kind = node.kind
    if kind == "prim::GetAttr":
        return Applied(getattr(values[0], node.attribute))
    if kind == "prim::SetAttr":
        setattr(values[0], node.attribute, values[1])
        return Applied(None)
    if kind in _ON_CONTAINERS:
        return Applied(_ON_CONTAINERS[kind](*values))
    if any(isinstance(value, Spectrum) for value in values):
        return _call_on_spectrum(node, values)
    if kind in _ON_ANYTHING_ELSE:
        return Applied(_ON_ANYTHING_ELSE[kind](*values))
    table = _ON_ONE_ELEMENT if any(isinstance(value, Tensor) for value in values) else _ON_NUMBERS
    if kind in table:
        return Applied(table[kind](*values))
    return _call_pytorch(node, values)


def by_name(node: Node, values: list[Value]) -> Slots:
    """A node's arguments under the names that its schema gives them."""
    names = [argument.name for argument in _parse(node.schema).arguments]
    return dict(zip(names, values, strict=True))


def _call_on_spectrum(node: Node, values: list[Value]) -> Applied:
    spectrum, *others = values
    is_only_one = not any(isinstance(value, Spectrum) for value in others)
    if node.kind in _ON_SPECTRUM:
        return Applied(_ON_SPECTRUM[node.kind](*values))
    if not (is_only_one and _ON_EACH_PART.fullmatch(node.kind)):
        raise UnsupportedError(f"the operator {node.kind} is unknown on a complex spectrum")
    real = call(node, [spectrum.real, *others])
    imaginary = call(node, [spectrum.imaginary, *others])
    return Applied(Spectrum(real.result, imaginary.result), real.fixed)


def _call_pytorch(node: Node, values: list[Value]) -> Applied:
    overloads = _find_overloads(node)
    schema = _parse(node.schema)
    function = getattr(overloads, schema.overload_name or "default")
    positional, keywords, fixed = [], {}, []
    for argument, value in zip(schema.arguments, values, strict=True):
        if argument.is_write and isinstance(value, list | dict):
            # PyTorch would change a copy of the container, and the change would be lost.
            raise UnsupportedError(f"the operator {node.kind} is unknown on a list or dictionary")
        if isinstance(value, Tensor) and "Tensor" not in str(argument.type):
            function = overloads  # A number that stayed a tensor needs another overload.
        elif _is_plain_number(node.schema, argument.name):
            fixed.append(value)
        if argument.kwarg_only or argument.name == "alpha":  # a keyword in some overloads only
            keywords[argument.name] = value
        else:
            positional.append(value)

    result = function(*positional, **keywords)
    if isinstance(result, list):
        fixed.append(len(result))
    return Applied(result, tuple(fixed))


def _find_overloads(node: Node) -> Any:
    kind = node.kind
    if _RANDOM.fullmatch(kind):
        raise UnsupportedError(f"the operator {kind} draws random numbers")
    if _UNROLLED.fullmatch(kind):
        raise UnsupportedError(f"the operator {kind} exports only for one length")
    if _SIZE_FROM_VALUES.fullmatch(kind):
        raise InputDependentError(f"the operator {kind} takes a size from the input's values")
    namespace, name = kind.split("::")
    is_builtin = namespace in ("aten", "prim") and node.schema.startswith(kind)
    overloads = getattr(getattr(torch.ops, namespace), name, None) if is_builtin else None
    if overloads is None:
        raise UnsupportedError(f"the operator {kind} is unknown to the converter")
    return overloads


@functools.cache
def _is_plain_number(schema: str, name: str) -> bool:
    """Unlike a `SymInt` or a `Scalar`, an `int` or a `float` cannot stay symbolic."""
    return bool(re.search(rf"\b(int|float)(\[\d*\])?\?? {name}\b", schema))


@functools.cache
def _parse(schema: str) -> Any:
    return torch._C.parse_schema(schema)
