"""Changing the sample rate, whole or block by block, with the same samples either way."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from speechzoo.audio.decoder import Samples


def resample(samples: Samples, source: int, target: int) -> Samples:
    """Resample a mono signal from `source` to `target` Hz, exactly as `librosa.resample` does."""
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    if source == target:
        return samples
    return np.concatenate(list(resample_chunks([samples], source, target)))


def resample_chunks(chunks: Iterable[Samples], source: int, target: int) -> Iterator[Samples]:
    """Resample consecutive pieces of one signal, in constant memory."""
    import soxr

    stream = soxr.ResampleStream(source, target, 1, dtype="float32", quality="HQ")
    consumed = produced = 0
    for chunk in chunks:
        output = stream.resample_chunk(chunk)
        consumed += len(chunk)
        produced += len(output)
        yield output
    # soxr rounds the length to the nearest sample; librosa rounds it up, and pads with zero.
    missing = math.ceil(consumed * (target / source)) - produced
    tail = stream.resample_chunk(np.zeros(0, np.float32), last=True)[:missing]
    yield np.pad(tail, (0, missing - len(tail)))
