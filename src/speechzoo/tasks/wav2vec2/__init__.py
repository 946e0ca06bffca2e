"""Speech to text with wav2vec 2.0."""

from speechzoo.tasks.wav2vec2.task import Wav2Vec2

__all__ = ["Wav2Vec2"]
