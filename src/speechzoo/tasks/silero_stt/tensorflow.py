"""Silero STT offers TensorFlow what every speech-to-text family does."""

from speechzoo.tasks.transcription.tensorflow import offer

__all__ = ["offer"]
