"""The path that released recipes and manifests name."""

from speechzoo_conversion.silero_stt.probes import probes

__all__ = ["probes"]
