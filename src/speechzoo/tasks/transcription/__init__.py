"""What the speech-to-text families share."""

from speechzoo.tasks.transcription.error_rates import count_errors

__all__ = ["count_errors"]
