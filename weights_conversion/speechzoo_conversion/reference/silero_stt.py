"""The path that released recipes and manifests name."""

from speechzoo_conversion.silero_stt.reference import Reference

__all__ = ["Reference"]
