"""Speech to text with Silero STT."""

from speechzoo.tasks.silero_stt.task import SileroStt
from speechzoo.tasks.transcription.transcript import Transcript, Word

__all__ = ["SileroStt", "Transcript", "Word"]
