"""The released path of `speechzoo_conversion.silero_vad.probes`."""

from speechzoo_conversion.silero_vad.probes import probes

__all__ = ["probes"]
