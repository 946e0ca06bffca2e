"""Checkpoints of transformers' `Wav2Vec2ForCTC`."""

from typing import TYPE_CHECKING

from speechzoo.lazy import lazy_exports

if TYPE_CHECKING:
    from speechzoo_conversion.wav2vec2.converter import architecture, convert

__all__ = ["architecture", "convert"]
__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "converter"))
