"""Converts Silero's STT releases, which exist only as TorchScript."""

from speechzoo_conversion.silero_stt.converter import convert

__all__ = ["convert"]
