"""Vocos: mel features or EnCodec codes to audio, whole or as a stream."""

from speechzoo.tasks.vocos.live import LiveDecoder
from speechzoo.tasks.vocos.task import Vocos

__all__ = ["LiveDecoder", "Vocos"]
