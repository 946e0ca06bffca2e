"""What the probes of quality models are made of. They hold 16-bit samples, which take less room."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from speechzoo.probes import Probe

__all__ = ["FIRST_WORD", "Clip", "batch_probe", "clip_probe"]

FIRST_WORD = 12_000
"""The index of a sample inside the first word of `builtin_speech`."""

Clip = NDArray[np.floating]


def clip_probe(name: str, clip: Clip, rate: int) -> Probe:
    return Probe(name, "score", {"audio": _pcm(clip), "sample_rate": rate})


def batch_probe(name: str, clips: Iterable[Clip], rate: int) -> Probe:
    return Probe(name, "score_batch", {"audio": list(map(_pcm, clips)), "sample_rate": rate})


def _pcm(clip: Clip) -> NDArray[np.int16]:
    pcm: NDArray[np.int16] = np.round(clip * 32768).clip(-32768, 32767).astype(np.int16)
    return pcm
