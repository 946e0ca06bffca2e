"""The released path of `speechzoo_conversion.silero_vad.reference`."""

from speechzoo_conversion.silero_vad.reference import Reference

__all__ = ["Reference"]
