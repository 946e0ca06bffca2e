"""Silero STT, rebuilt from its layers or replayed from its TorchScript."""

from speechzoo_models.silero_stt.graphs import ReplayedStt, SileroStt

__all__ = ["ReplayedStt", "SileroStt"]
