"""Voice activity detection with Silero VAD."""

from speechzoo.tasks.silero_vad.task import Segment, SileroVad

__all__ = ["Segment", "SileroVad"]
