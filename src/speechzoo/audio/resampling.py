"""Changing the sample rate, whole or block by block, with the same samples either way."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from speechzoo.audio.decoder import Samples


class Resampler:
    """Resamples a mono signal as it arrives, in constant memory.

    What `push` and `close` return, joined, equals `resample` of the whole signal, however that was
    cut. The filter holds some samples back until more arrive, so `push` may return none.
    """

    def __init__(self, source: int, target: int) -> None:
        self._ratio = target / source
        self._consumed = self._produced = 0
        self._stream = None
        if source != target:
            import soxr

            self._stream = soxr.ResampleStream(source, target, 1, dtype="float32", quality="HQ")

    def push(self, samples: Samples) -> Samples:
        """Take the next `[samples]` and return the output that is now certain."""
        samples = np.ascontiguousarray(samples, dtype=np.float32)
        if self._stream is None:
            return samples
        output: Samples = self._stream.resample_chunk(samples)
        self._consumed += len(samples)
        self._produced += len(output)
        return output

    def close(self) -> Samples:
        """End the signal and return the rest of the output."""
        nothing = np.zeros(0, np.float32)
        if self._stream is None:
            return nothing
        # soxr rounds the length to the nearest sample; librosa rounds it up, and pads with zero.
        missing = math.ceil(self._consumed * self._ratio) - self._produced
        tail = self._stream.resample_chunk(nothing, last=True)[:missing]
        return np.pad(tail, (0, missing - len(tail)))


def resample(samples: Samples, source: int, target: int) -> Samples:
    """Resample a mono signal from `source` to `target` Hz, exactly as `librosa.resample` does."""
    if source == target:
        return np.ascontiguousarray(samples, dtype=np.float32)
    return np.concatenate(list(resample_chunks([samples], source, target)))


def resample_chunks(chunks: Iterable[Samples], source: int, target: int) -> Iterator[Samples]:
    """Resample consecutive pieces of one signal, in constant memory."""
    resampler = Resampler(source, target)
    yield from map(resampler.push, chunks)
    yield resampler.close()
