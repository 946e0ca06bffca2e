"""Speech to text with Silero STT."""

from speechzoo.tasks.silero_stt.task import SileroStt

__all__ = ["SileroStt"]
