"""Silero VAD's TorchScript file, of version 5 or 6."""

from typing import TYPE_CHECKING

from speechzoo.lazy import lazy_exports

if TYPE_CHECKING:
    from speechzoo_conversion.silero_vad.converter import (
        SAMPLE_RATE,
        architecture,
        convert,
        read_vad,
    )

__all__ = ["SAMPLE_RATE", "architecture", "convert", "read_vad"]
__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "converter"))
