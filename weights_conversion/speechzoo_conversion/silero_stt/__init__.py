"""Converts Silero's STT releases, which exist only as TorchScript."""

from typing import TYPE_CHECKING

from speechzoo.lazy import lazy_exports

if TYPE_CHECKING:
    from speechzoo_conversion.silero_stt.converter import convert

__all__ = ["convert"]
__getattr__ = lazy_exports(__name__, {"convert": "converter"})
