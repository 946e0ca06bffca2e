"""From the original's tensors to our network's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from speechzoo_conversion.mapping import Drop, Rename, load_strictly, remap

_MEL = "feature_extractor.mel_spec"
_Shapes = Iterator[tuple[str, list[int]]]

_DROPS = (
    Drop(r"(multiperioddisc|multiresddisc)\..*", "the discriminators serve training only"),
    Drop(r"melspec_loss\..*", "the loss's own mel filters serve training only"),
    Drop(r"feature_extractor\.encodec\..*", "decoding needs only the stacked codebooks"),
    Rename(r".*"),
)
_RENAMES = (
    Rename(r"feature_extractor\.codebook_weights", "feature_extractor.weight"),
    Rename(rf"{_MEL}\.spectrogram\.window", "feature_extractor.mel.stft.window"),
    Rename(rf"{_MEL}\.mel_scale\.fb", "feature_extractor.mel.filterbank", lambda fb: fb.T),
    Rename(r"(backbone\.(?:.*\.)?norm)\.scale\.weight", r"\1.weight"),
    Rename(r"(backbone\.(?:.*\.)?norm)\.shift\.weight", r"\1.bias"),
    Rename(r"(backbone\.resnet\.\d+)\.convs([12])\.(\d)\.bias", r"\1.\3.conv\2.bias"),
    # Every convolution and linear layer becomes a 2-D convolution with a height of one.
    Rename(
        r"(backbone\.resnet\.\d+)\.convs([12])\.(\d)\.weight",
        r"\1.\3.conv\2.weight",
        lambda weight: weight[:, :, None],
    ),
    Rename(r"backbone\.(embed|.*dwconv)\.weight", transform=lambda weight: weight[:, :, None]),
    Rename(r"(.*pwconv[12]|head\.out)\.weight", transform=lambda weight: weight[:, :, None, None]),
    Rename(r"(backbone|head)\..*"),
)


def convert_weights(
    state: Mapping[str, Tensor], network: Mapping[str, Any], origin: str
) -> dict[str, Tensor]:
    """Check the tensors against the network's arguments, fold the constants, and rename."""
    state = remap(state, _DROPS, origin)
    load_strictly(_skeleton(network), state, origin)  # first, so faults carry the file's own names
    return remap(_fold_layer_scales(_fold_weight_norms(state)), _RENAMES, origin)


def _fold_weight_norms(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    folded = dict(state)
    for key in state:
        if key.startswith("backbone.") and key.endswith(".weight_v"):
            name = key.removesuffix("_v")
            direction, gain = folded.pop(key).double(), folded.pop(f"{name}_g")
            folded[name] = (gain * direction / direction.norm(dim=(1, 2), keepdim=True)).float()
    return folded


def _fold_layer_scales(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each ``gamma`` scales the output channels of its branch's last layer."""
    folded = dict(state)
    for key in state:
        if match := re.fullmatch(r"(backbone\..*)\.gamma(\.\d)?", key):
            layer = f"{match[1]}.convs2{match[2]}" if match[2] else f"{match[1]}.pwconv2"
            gamma, weight = folded.pop(key).flatten(), folded[f"{layer}.weight"]
            folded[f"{layer}.weight"] = weight * gamma.view(-1, *[1] * (weight.dim() - 1))
            folded[f"{layer}.bias"] = folded[f"{layer}.bias"] * gamma
    return folded


def _skeleton(network: Mapping[str, Any]) -> nn.Module:
    """An empty module with the original's keys and shapes."""
    root = nn.Module()
    for key, shape in _shapes(network):
        *path, leaf = key.split(".")
        module = root
        for name in path:
            if not hasattr(module, name):
                module.add_module(name, nn.Module())
            module = module.get_submodule(name)
        module.register_buffer(leaf, torch.empty(shape))
    return root


def _shapes(network: Mapping[str, Any]) -> _Shapes:
    """Every tensor that the original has for these arguments."""
    channels, n_fft = network["input_channels"], network["n_fft"]
    if mel := network["mel"]:
        yield f"{_MEL}.spectrogram.window", [mel["n_fft"]]
        yield f"{_MEL}.mel_scale.fb", [mel["n_fft"] // 2 + 1, channels]
    else:
        rows = max(network["codec"]["codebooks"]) * network["codec"]["codebook_size"]
        yield "feature_extractor.codebook_weights", [rows, channels]
    backbone = _convnext if network["backbone"] == "convnext" else _resnet
    yield from ((f"backbone.{key}", shape) for key, shape in backbone(network))
    yield from _layer("head.out", n_fft + 2, network["dim"])
    yield "head.istft.window", [n_fft]


def _convnext(network: Mapping[str, Any]) -> _Shapes:
    dim, hidden = network["dim"], network["intermediate_dim"]
    conditions = (network["codec"] or {}).get("conditions")

    def norm(name: str) -> _Shapes:
        if conditions is None:
            return _layer(name, dim)
        return ((f"{name}.{part}.weight", [conditions, dim]) for part in ("scale", "shift"))

    yield from _layer("embed", dim, network["input_channels"], 7)
    yield from norm("norm")
    for index in range(network["num_layers"]):
        yield from _layer(f"convnext.{index}.dwconv", dim, 1, 7)
        yield from norm(f"convnext.{index}.norm")
        yield from _layer(f"convnext.{index}.pwconv1", hidden, dim)
        yield from _layer(f"convnext.{index}.pwconv2", dim, hidden)
        yield f"convnext.{index}.gamma", [dim]
    yield from _layer("final_layer_norm", dim)


def _resnet(network: Mapping[str, Any]) -> _Shapes:
    dim = network["dim"]

    def convolution(name: str, inputs: int) -> _Shapes:
        yield f"{name}.weight_g", [dim, 1, 1]
        yield f"{name}.weight_v", [dim, inputs, 3]
        yield f"{name}.bias", [dim]

    yield from convolution("embed", network["input_channels"])
    for index in range(network["num_layers"]):
        for unit in range(3):
            yield from convolution(f"resnet.{index}.convs1.{unit}", dim)
            yield from convolution(f"resnet.{index}.convs2.{unit}", dim)
            yield f"resnet.{index}.gamma.{unit}", [dim, 1]


def _layer(name: str, *shape: int) -> _Shapes:
    yield f"{name}.weight", list(shape)
    yield f"{name}.bias", [shape[0]]
