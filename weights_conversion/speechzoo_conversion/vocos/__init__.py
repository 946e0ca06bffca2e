"""Vocos checkpoints: a published folder, or a Lightning checkpoint with its training YAML."""

from speechzoo_conversion.vocos.converter import convert

__all__ = ["convert"]
