"""wav2vec 2.0 with a CTC head. Start with `model.py`."""

from speechzoo_models.wav2vec2.config import Config
from speechzoo_models.wav2vec2.graphs import Wav2Vec2

__all__ = ["Config", "Wav2Vec2"]
