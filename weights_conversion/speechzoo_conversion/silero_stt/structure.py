"""Reads the layers and weights of a Silero STT model from its TorchScript module tree.

Each class that the files are known to use has one reader here. Sizes, strides and depths come
from the file. What lives only in code (a functional activation, a residual) is assumed, and the
converter's self-check is what tests those assumptions.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from speechzoo.errors import first_line

_NORMALISER = "AdaptiveAudioNormalization"

Script = Any
"""A loaded TorchScript module, whose attributes are whatever the file says."""


class UnknownStructureError(Exception):
    """The file is not made of the blocks known here."""


@dataclass
class Layer:
    """One layer of `speechzoo_models.silero_stt`: its description, and its weights by name."""

    description: dict[str, Any]
    weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Structure:
    smoothing: Tensor
    layers: list[dict[str, Any]]
    weights: dict[str, Tensor]
    uncalled: list[str]
    """Children of the model that its `forward` never calls."""


def read_structure(model: Script) -> Structure:
    """Everything from the normaliser on. What is called before it is taken to be the STFT."""
    try:
        names = _call_order(model)
        called = [getattr(model, name) for name in names]
        kinds = [module.original_name for module in called]
        if _NORMALISER not in kinds:
            raise UnknownStructureError(f"it has no {_NORMALISER}")
        normaliser, *body = called[kinds.index(_NORMALISER) :]
        layers, weights = _flatten(_sequence(body))
        uncalled = [name for name, _ in model.named_children() if name not in names]
        return Structure(normaliser.filter_.flatten(), layers, weights, uncalled)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # A known name on a different class, or a traced module, which keeps no settings.
        raise UnknownStructureError(f"a block is not as expected ({first_line(error)})") from error


def _call_order(module: Script) -> list[str]:
    """The children that `forward` calls, in that order. They may be declared in any other."""

    def walk(block: Any) -> Iterator[str]:
        for node in block.nodes():
            if node.kind() == "prim::CallMethod":
                source = node.inputsAt(0).node()
                if source.kind() == "prim::GetAttr" and source.s("name") in module._modules:
                    yield source.s("name")
            for inner in node.blocks():
                yield from walk(inner)

    names = list(walk(module.graph))
    # Both arms of a branch may call the same child.
    return [name for index, name in enumerate(names) if names[index - 1 : index] != [name]]


def _sequence(modules: Iterable[Script]) -> list[Layer]:
    layers: list[Layer] = []
    for module in modules:
        kind = module.original_name
        if kind == "BatchNorm1d":
            _fold_batch_norm(module, layers)
        elif kind in _READERS:
            layers += _READERS[kind](module)
        elif _only_wraps(module):
            layers += _sequence(getattr(module, name) for name in _call_order(module))
        else:
            raise UnknownStructureError(f"the block {kind} is unknown")
    return layers


def _only_wraps(module: Script) -> bool:
    """Whether a module does nothing but call its children and move axes."""
    harmless = ("prim::", "aten::permute", "aten::transpose", "aten::contiguous")

    def plain(block: Any) -> bool:
        return all(
            node.kind().startswith(harmless)
            and node.kind() not in ("prim::CallFunction", "prim::Loop")
            and all(map(plain, node.blocks()))
            for node in block.nodes()
        )

    return plain(module.graph)


def _flatten(layers: list[Layer]) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    weights: dict[str, Tensor] = {}
    for index, layer in enumerate(layers):
        weights |= _prefixed(str(index), layer.weights)
    return [layer.description for layer in layers], weights


def _prefixed(prefix: str, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in weights.items()}


def _affine(weight: Tensor, bias: Tensor | None) -> dict[str, Tensor]:
    return {"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias}


def _conv(module: Script) -> list[Layer]:
    if module.padding_mode != "zeros" or isinstance(module.padding, str):
        raise UnknownStructureError("a convolution has an unusual padding")
    outputs, inputs, kernel = module.weight.shape
    description = {
        "kind": "conv",
        "inputs": inputs * module.groups,
        "outputs": outputs,
        "kernel": kernel,
        "stride": module.stride[0],
        "padding": module.padding[0],
        "dilation": module.dilation[0],
        "groups": module.groups,
    }
    return [Layer(description, _affine(module.weight, module.bias))]


def _linear(module: Script) -> list[Layer]:
    outputs, inputs = module.weight.shape
    description = {"kind": "conv", "inputs": inputs, "outputs": outputs}
    return [Layer(description, _affine(module.weight[:, :, None], module.bias))]


def _fold_batch_norm(norm: Script, before: list[Layer]) -> None:
    if not before or before[-1].description["kind"] != "conv" or not norm.affine:
        raise UnknownStructureError("a BatchNorm1d cannot be folded into a convolution")
    conv = before[-1].weights
    gain = norm.weight.double() / (norm.running_var.double() + norm.eps).sqrt()
    conv["weight"] = (conv["weight"] * gain[:, None, None]).float()
    conv["bias"] = ((conv["bias"].double() - norm.running_mean) * gain + norm.bias).float()


def _squeeze_excite(module: Script) -> list[Layer]:
    reduce, expand = module._se_reduce, module._se_expand
    reduced, channels, _ = reduce.weight.shape
    weights = _prefixed("reduce", _affine(reduce.weight[:, :, 0], reduce.bias))
    weights |= _prefixed("expand", _affine(expand.weight[:, :, 0], expand.bias))
    return [Layer({"kind": "squeeze_excite", "channels": channels, "reduced": reduced}, weights)]


def _residual(body: list[Layer], shortcut: list[Layer]) -> Layer:
    layer = Layer({"kind": "residual"})
    for name, path in (("body", body), ("shortcut", shortcut)):
        layer.description[name], weights = _flatten(path)
        layer.weights |= _prefixed(name, weights)
    return layer


def _separable_repeat_block(module: Script) -> list[Layer]:
    body = _sequence([module.layers])
    return [_residual(body, [])] if module.skip else body


def _conv_block(module: Script) -> list[Layer]:
    shortcut = [] if module.proj is None else _sequence([module.proj])
    body = _sequence([module.dw_conv, module.pw_conv])
    return [_residual(body, shortcut), *_sequence([module.activation])]


def _transformer(
    module: Script, fused: dict[str, Tensor], order: str, heads: int, scale: float, out_proj: Script
) -> list[Layer]:
    """`order` says which projection each third of `fused` is."""
    weights: dict[str, Tensor] = {}
    for name, tensor in fused.items():
        for part, third in zip(order.split(), tensor.chunk(3), strict=True):
            weights[f"{part}.{name}"] = third / scale if part == "query" else third
    parts = {name: getattr(module, name) for name in ("linear1", "linear2", "norm1", "norm2")}
    if out_proj is not None:
        parts["out_proj"] = out_proj
    for name, part in parts.items():
        weights |= _prefixed(name, _affine(part.weight, part.bias))
    feed_forward, width = module.linear1.weight.shape
    description = {
        "kind": "transformer",
        "width": width,
        "heads": heads,
        "feed_forward": feed_forward,
        "epsilon": module.norm1.eps,
        "projected": out_proj is not None,
    }
    return [Layer(description, weights)]


def _stock_transformer(module: Script) -> list[Layer]:
    attention = module.self_attn
    fused = _affine(attention.in_proj_weight, attention.in_proj_bias)
    scale = attention.head_dim**0.5
    return _transformer(
        module, fused, "query key value", attention.num_heads, scale, attention.out_proj
    )


def _silero_transformer(module: Script) -> list[Layer]:
    attention = module.attention
    fused = _affine(attention.QKV.weight, attention.QKV.bias)
    out_proj = attention.out_proj if attention.has_out_proj else None
    # Its weights are softmax(K Q^T), so the third that it calls K acts as the query.
    return _transformer(
        module, fused, "key query value", attention.n_heads, attention.scale, out_proj
    )


def _children(module: Script) -> list[Layer]:
    return _sequence(module._modules.values())


_READERS: dict[str, Callable[[Script], list[Layer]]] = {
    "Sequential": _children,
    "ModuleList": _children,
    "Conv1d": _conv,
    "Linear": _linear,
    "ReLU": lambda _: [Layer({"kind": "relu"})],
    # Nothing at inference; and the network ends in a softmax of its own.
    **dict.fromkeys(("Dropout", "Identity", "Softmax", "LogSoftmax"), lambda _: []),
    # Family A: separable convolutions, then PyTorch's own transformer.
    "SeparableRepeatBlock": _separable_repeat_block,
    "SCSE": _squeeze_excite,
    "TransformerEncoder": _children,
    "TransformerEncoderLayer": _stock_transformer,
    # Family B: the blocks of Silero's early VAD models.
    "ConvBlock": _conv_block,
    "TransformerLayer": _silero_transformer,
}
