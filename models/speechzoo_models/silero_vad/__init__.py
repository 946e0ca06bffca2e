"""Silero VAD. Start with `model`; `fast` has its quicker encoder, and `graphs` what is exported."""

from speechzoo_models.silero_vad.graphs import SileroVad

__all__ = ["SileroVad"]
