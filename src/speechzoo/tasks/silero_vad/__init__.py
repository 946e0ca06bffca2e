"""Voice activity detection with Silero VAD."""

from speechzoo.tasks.silero_vad.live import LiveVad, SpeechEvent
from speechzoo.tasks.silero_vad.task import Segment, SileroVad

__all__ = ["LiveVad", "Segment", "SileroVad", "SpeechEvent"]
