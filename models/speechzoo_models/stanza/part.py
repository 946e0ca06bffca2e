"""What Stanza's networks have in common: each is one graph over a padded batch."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input

PAD, UNKNOWN, START, END = range(4)

_BATCH, _STEPS = 3, 7  # of the traced examples


class Part(nn.Module, ABC):
    @abstractmethod
    def graph(self, name: str) -> GraphSpec:
        """This module as the graph of the given name."""


def ids_input(name: str, axis: str, doc: str) -> Input:
    return Input(name, torch.ones(_BATCH, _STEPS, dtype=torch.int64), ("batch", axis), doc)


def floats_input(name: str, axis: str, size: int, doc: str, extra_steps: int = 0) -> Input:
    return Input(name, torch.zeros(_BATCH, _STEPS + extra_steps, size), ("batch", axis, size), doc)


def row_input(name: str, doc: str, size: int | None = None) -> Input:
    """One id for each item of the batch, or with ``size`` one vector."""
    if size is None:
        return Input(name, torch.ones(_BATCH, dtype=torch.int64), ("batch",), doc)
    return Input(name, torch.zeros(_BATCH, size), ("batch", size), doc)


def state_input(name: str, layers: int, size: int, doc: str) -> Input:
    return Input(name, torch.zeros(layers, _BATCH, size), (layers, "batch", size), doc)


def lengths_input() -> Input:
    return Input("lengths", torch.full((_BATCH,), _STEPS), ("batch",), "True lengths, at least 1.")


def context_inputs(axis: str, size: int) -> list[Input]:
    """The input for character language model states, if the network reads any."""
    doc = "States of the character language models, forward first; zero in the padding."
    return [floats_input("context", axis, size, doc)] if size else []


def initial_state(hidden: Tensor, cell: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Repeat a learnt ``[layers, 1, H]`` state for each item of ``batch``."""
    return hidden.expand(-1, batch.shape[0], -1), cell.expand(-1, batch.shape[0], -1)


def two_layers(input_size: int, hidden_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, output_size)
    )
