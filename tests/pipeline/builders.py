"""A toy family, with switches for the faults that verification exists to catch."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from speechzoo.errors import require
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.probes import Probe
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.torch_files import read_torch_file
from speechzoo_models import GraphSpec, Input, Network, Output
from speechzoo_models.layers.int8 import Int8, QuantizableLinear

CONFIG_DIR = Path(__file__).parent / "toy"
TRACED = 10
RULES = [
    Rename(r"a\.(.*)", r"hidden.\1"),
    Rename(r"b\.(.*)", r"head.\1"),
    Drop("steps", "a training counter"),
]


def save_checkpoint(path, seed=0, width=1024):
    generator = torch.Generator().manual_seed(seed)
    shapes = {"a.weight": (width, 8), "a.bias": (width,), "b.weight": (2, width), "b.bias": (2,)}
    state = {key: torch.randn(shape, generator=generator) / 8 for key, shape in shapes.items()}
    torch.save(state | {"steps": torch.tensor(3)}, path)
    return path


def convert(sources):
    path = sources.original()
    state = remap(read_torch_file(path), RULES)
    width = len(state["hidden.bias"])
    return Conversion(original=path, hyperparameters={"width": width}, state_dict=state)


def architecture(width, table=True, carried=()):
    rules = RULES if table else ()
    return Architecture(hyperparameters={"width": width}, rules=rules, carried=carried)


def convert_two_files(sources):
    """In numpy, with a setting and an asset from the second file."""
    path, labels = sources.original(), sources.file("labels.txt").read_bytes()
    state = remap(read_tensors(path), RULES)
    return Conversion(
        original=path,
        hyperparameters={"width": len(state["hidden.bias"])},
        state_dict=state,
        settings={"labels": len(labels.split())},
        assets={"labels.txt": labels},
    )


class Toy(Network):
    def __init__(self, width, fault=None):
        super().__init__()
        self.hidden, self.head, self.fault = QuantizableLinear(8, width), nn.Linear(width, 2), fault

    def forward(self, features):
        exporting = torch.compiler.is_exporting()
        if self.fault == "fixed":
            features = torch.stack([features[:, i] for i in range(features.shape[1])], 1)
        if self.fault == "cropped" and exporting:
            features = features[:, torch.arange(TRACED)]
        if self.fault == "raise":
            raise NotImplementedError("no such operator")
        if self.fault == "exit":
            sys.exit(0)
        if self.fault in ("SIGSEGV", "SIGKILL", "SIGTERM"):
            os.kill(os.getpid(), getattr(signal, self.fault))
        scores = self.head(self.hidden(features).tanh().mean(1))
        if self.fault == "undefined":
            return scores + (-scores.abs()).sqrt()
        return scores.flip(1) if self.fault == "swapped" else scores

    def use_int8(self):
        self.hidden.int8 = Int8()

    def graphs(self):
        if self.fault == "perturbed":
            self.head.weight[0, 0] += 0.01
        inputs = [Input("features", torch.zeros(2, TRACED, 8), ("batch", "frames", 8))]
        return [GraphSpec("model", self, inputs, [Output("scores", ("batch", 2), "Two scores")])]


class Reference:
    packages = ("numpy",)

    def __init__(self, original, module="numpy"):
        require(module, "reference")
        self.state = {key: value.numpy() for key, value in read_torch_file(original).items()}

    def observe(self, probe):
        state = self.state
        hidden = np.tanh(probe.inputs["features"] @ state["a.weight"].T + state["a.bias"])
        return {"scores": hidden.mean(1) @ state["b.weight"].T + state["b.bias"]}


def probes(settings, recordings=None):
    random = np.random.default_rng(0)
    return [
        Probe(f"{b}x{t}", "run", {"features": random.standard_normal((b, t, 8), np.float32)})
        for b, t in [(2, TRACED), (1, 1), (3, 37)]
    ]
