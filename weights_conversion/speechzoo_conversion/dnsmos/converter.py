"""The weights of DNSMOS's two ONNX files, under our names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechzoo.errors import CheckpointError
from speechzoo.originals.mapping import Drop, Rename, remap
from speechzoo.originals.onnx_files import read_onnx_weights
from speechzoo.tasks.quality.settings import QualitySettings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.sources import Sources

__all__ = ["architecture", "convert"]

_P835_FILE, _P808_FILE = "sig_bak_ovr.onnx", "model_v8.onnx"

_SETTINGS = QualitySettings(
    name="",
    outputs=["mos", "signal", "background", "p808"],
    resample_to=16_000,
    max_seconds=600,  # The graph holds half a megabyte of features for each second.
)


def convert(sources: Sources) -> Conversion:
    p835, p808 = _find(sources, _P835_FILE), _find(sources, _P808_FILE)
    tensors = remap(read_onnx_weights(p835), _p835_rules(), p835.name)
    tensors |= remap(read_onnx_weights(p808), _p808_rules(), p808.name)
    return Conversion(original=p835, state_dict=tensors, settings=_SETTINGS)


def architecture() -> Architecture:
    return Architecture(hyperparameters={}, settings=_SETTINGS)


def _find(sources: Sources, name: str) -> Path:
    if (path := sources.member(name)) is None:
        raise CheckpointError(
            "{path} has no {name}. Give a folder with both of DNSMOS's ONNX files.",
            path=sources.folder_name,
            name=name,
        )
    return path


def _p835_rules() -> list[Rename | Drop]:
    convolutions = ["conv2d", *(f"conv2d_{number}" for number in range(1, 7))]
    return [
        Rename(r"time2freq/stft-real/kernel:0", "p835.real.weight", np.squeeze),
        Rename(r"time2freq/stft-imag/kernel:0", "p835.imaginary.weight", np.squeeze),
        Drop(r".+/(pow/y|Maximum/x|truediv/y):0", "constants of the log spectrum"),
        *_layer_rules("p835", convolutions, ["dense", "dense_1", "dense_3"]),
    ]


def _p808_rules() -> list[Rename]:
    convolutions = [f"conv2d_{number}" for number in range(5, 10)]
    return _layer_rules("p808", convolutions, ["dense_3", "dense_4", "dense_5"])


def _layer_rules(network: str, convolutions: Sequence[str], dense: Sequence[str]) -> list[Rename]:
    """Keras named each layer as it was made, and stores a dense one as inputs by outputs."""
    rules = []
    for index, name in enumerate(convolutions):
        ours = f"{network}.convs.{index}"
        rules.append(Rename(f"{name}/kernel:0", f"{ours}.weight"))
        rules.append(Rename(f"{name}/bias:0", f"{ours}.bias"))
    for index, name in enumerate(dense):
        ours = f"{network}.head.dense.{index}"
        rules.append(Rename(f".+/{name}/MatMul/.+", f"{ours}.weight", np.transpose))
        rules.append(Rename(f".+/{name}/BiasAdd/.+", f"{ours}.bias"))
    return rules
