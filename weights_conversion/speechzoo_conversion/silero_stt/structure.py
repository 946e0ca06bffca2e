"""Reads the layers and weights of a Silero STT model from its TorchScript module tree.

Each class that the files are known to use has one reader here. Sizes, strides and depths come
from the file. What lives only in code (a functional activation, a residual) is assumed, and the
converter's self-check is what tests those assumptions.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from speechzoo.errors import first_line
from speechzoo_conversion.torchscript.files import Script
from speechzoo_models.silero_stt.specs import (
    ConvSpec,
    LayerSpec,
    ReluSpec,
    ResidualSpec,
    SqueezeExciteSpec,
    TransformerSpec,
)

_NORMALISER = "AdaptiveAudioNormalization"

Weights = dict[str, Tensor]


class UnknownStructureError(Exception):
    """The file is not made of the blocks known here."""


@dataclass
class Layer:
    """One layer of `speechzoo_models.silero_stt`, with its weights by name."""

    spec: LayerSpec
    weights: Weights = field(default_factory=dict)


@dataclass(frozen=True)
class Structure:
    smoothing: Tensor
    layers: list[LayerSpec]
    weights: Weights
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
        layers = _sequence(body)
        uncalled = [name for name, _ in model.named_children() if name not in names]
        return Structure(normaliser.filter_.flatten(), _specs(layers), _weights(layers), uncalled)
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

    # Both arms of a branch may call the same child, which then counts once.
    return [name for name, _ in itertools.groupby(walk(module.graph))]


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


def _specs(layers: list[Layer]) -> list[LayerSpec]:
    return [layer.spec for layer in layers]


def _weights(layers: list[Layer]) -> Weights:
    """Under the names that they have in a `Stack` of these layers."""
    weights: Weights = {}
    for index, layer in enumerate(layers):
        weights |= _prefixed(str(index), layer.weights)
    return weights


def _prefixed(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}.{name}": tensor for name, tensor in weights.items()}


def _affine(weight: Tensor, bias: Tensor | None) -> Weights:
    return {"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias}


def _conv(module: Script) -> list[Layer]:
    if module.padding_mode != "zeros" or isinstance(module.padding, str):
        raise UnknownStructureError("a convolution has an unusual padding")
    outputs, inputs_per_group, kernel = module.weight.shape
    spec = ConvSpec(
        inputs=inputs_per_group * module.groups,
        outputs=outputs,
        kernel=kernel,
        stride=module.stride[0],
        padding=module.padding[0],
        dilation=module.dilation[0],
        groups=module.groups,
    )
    return [Layer(spec, _affine(module.weight, module.bias))]


def _same_padding_conv(module: Script) -> list[Layer]:
    """It works out its padding from each input's length. A 1x1 convolution needs none."""
    outputs, inputs_per_group, kernel = module.weight.shape
    if kernel != 1 or module.stride not in (1, (1,)):
        raise UnknownStructureError("a Conv1dSamePadding is not 1x1")
    spec = ConvSpec(inputs_per_group * module.groups, outputs, groups=module.groups)
    return [Layer(spec, _affine(module.weight, module.bias))]


def _linear(module: Script) -> list[Layer]:
    outputs, inputs = module.weight.shape
    return [Layer(ConvSpec(inputs, outputs), _affine(module.weight[:, :, None], module.bias))]


def _fold_batch_norm(norm: Script, before: list[Layer]) -> None:
    if not before or not isinstance(before[-1].spec, ConvSpec) or not norm.affine:
        raise UnknownStructureError("a BatchNorm1d cannot be folded into a convolution")
    conv = before[-1].weights
    deviation = (norm.running_var.double() + norm.eps).sqrt()
    gain = norm.weight.double() / deviation
    centred_bias = conv["bias"].double() - norm.running_mean
    conv["weight"] = (conv["weight"] * gain[:, None, None]).float()
    conv["bias"] = (centred_bias * gain + norm.bias).float()


def _squeeze_excite(module: Script) -> list[Layer]:
    reduce, expand = module._se_reduce, module._se_expand
    reduced, channels, _ = reduce.weight.shape
    weights = _prefixed("reduce", _affine(reduce.weight[:, :, 0], reduce.bias))
    weights |= _prefixed("expand", _affine(expand.weight[:, :, 0], expand.bias))
    return [Layer(SqueezeExciteSpec(channels, reduced), weights)]


def _residual(body: list[Layer], shortcut: list[Layer]) -> Layer:
    weights = _prefixed("body", _weights(body)) | _prefixed("shortcut", _weights(shortcut))
    return Layer(ResidualSpec(_specs(body), _specs(shortcut)), weights)


def _separable_repeat_block(module: Script) -> list[Layer]:
    body = _sequence([module.layers])
    return [_residual(body, [])] if module.skip else body


def _conv_block(module: Script) -> list[Layer]:
    shortcut = [] if module.proj is None else _sequence([module.proj])
    body = _sequence([module.dw_conv, module.pw_conv])
    return [_residual(body, shortcut), *_sequence([module.activation])]


@dataclass(frozen=True)
class _Attention:
    """Self-attention with its three projections in one matrix.

    Attributes:
        order: Which projection each third of `fused` is.
        scale: What the scores are divided by.
    """

    fused: Weights
    order: tuple[str, str, str]
    heads: int
    scale: float
    out_proj: Script | None


def _stock_transformer(module: Script) -> list[Layer]:
    source = module.self_attn
    attention = _Attention(
        fused=_affine(source.in_proj_weight, source.in_proj_bias),
        order=("query", "key", "value"),
        heads=source.num_heads,
        scale=source.head_dim**0.5,
        out_proj=source.out_proj,
    )
    return [_transformer(module, attention)]


def _silero_transformer(module: Script) -> list[Layer]:
    source = module.attention
    attention = _Attention(
        fused=_affine(source.QKV.weight, source.QKV.bias),
        # Its weights are softmax(K Q^T), so the third that it calls K acts as the query.
        order=("key", "query", "value"),
        heads=source.n_heads,
        scale=source.scale,
        out_proj=source.out_proj if source.has_out_proj else None,
    )
    return [_transformer(module, attention)]


def _transformer(module: Script, attention: _Attention) -> Layer:
    weights: Weights = {}
    for name, tensor in attention.fused.items():
        for projection, third in zip(attention.order, tensor.chunk(3), strict=True):
            is_scaled = projection == "query"
            weights[f"{projection}.{name}"] = third / attention.scale if is_scaled else third
    parts = {name: getattr(module, name) for name in ("linear1", "linear2", "norm1", "norm2")}
    if attention.out_proj is not None:
        parts["out_proj"] = attention.out_proj
    for name, part in parts.items():
        weights |= _prefixed(name, _affine(part.weight, part.bias))

    feed_forward, width = module.linear1.weight.shape
    spec = TransformerSpec(
        width=width,
        heads=attention.heads,
        feed_forward=feed_forward,
        epsilon=module.norm1.eps,
        projected=attention.out_proj is not None,
    )
    return Layer(spec, weights)


def _children(module: Script) -> list[Layer]:
    return _sequence(module._modules.values())


_READERS: dict[str, Callable[[Script], list[Layer]]] = {
    "Sequential": _children,
    "ModuleList": _children,
    "Conv1d": _conv,
    "Linear": _linear,
    "ReLU": lambda _: [Layer(ReluSpec())],
    # Nothing at inference; and the network ends in a softmax of its own.
    **dict.fromkeys(("Dropout", "Identity", "Softmax", "LogSoftmax"), lambda _: []),
    # Separable models: such convolutions, then PyTorch's own transformer.
    "SeparableRepeatBlock": _separable_repeat_block,
    "Conv1dSamePadding": _same_padding_conv,
    "SCSE": _squeeze_excite,
    "TransformerEncoder": _children,
    "TransformerEncoderLayer": _stock_transformer,
    # VAD-style models: the blocks of Silero's early VAD models.
    "ConvBlock": _conv_block,
    "TransformerLayer": _silero_transformer,
}
