"""Vocos. `model` is the network, `fast` its quicker block, and `graphs` what is exported."""

from speechzoo_models.vocos.graphs import Vocos

__all__ = ["Vocos"]
