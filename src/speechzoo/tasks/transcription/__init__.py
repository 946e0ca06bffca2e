"""What the speech-to-text families share."""

from speechzoo.tasks.transcription.error_rates import ErrorCounts, count_errors, normalise
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript, Word

__all__ = [
    "ErrorCounts",
    "TranscribeOptions",
    "Transcriber",
    "Transcript",
    "Word",
    "count_errors",
    "normalise",
]
