"""The arithmetic of frames and samples, and features of audio too long to hold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechzoo.tasks.vocos.settings import Padding

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Framing:
    """How an STFT, or its inverse, cuts a signal."""

    n_fft: int
    hop: int
    padding: Padding

    @property
    def margin(self) -> int:
        """Samples that each end is padded by, or trimmed by."""
        return (self.n_fft if self.padding == "center" else self.n_fft - self.hop) // 2

    @property
    def min_frames(self) -> int:
        return 1 if self.samples(1) else 2

    @property
    def min_samples(self) -> int:
        """Enough to reflect, and to fill one frame."""
        return max(self.margin + 1, self.n_fft - 2 * self.margin)

    def samples(self, frames: int) -> int:
        """How many the inverse makes of so many frames."""
        return (frames - 1) * self.hop + self.n_fft - 2 * self.margin

    def blockwise(
        self, extract: Callable[[Floats], Floats], blocks: Iterable[Floats], size: int
    ) -> Iterator[Floats]:
        """`extract` of the joined blocks, in pieces of about `size` samples.

        Pieces overlap by a few frames, and those that saw the padding at a cut are dropped.
        """
        context = self.margin // self.hop + 2
        pending = np.zeros(0, np.float32)
        done = 0  # frames at the start of `pending` that have been yielded
        for block in blocks:
            pending = np.concatenate([pending, block])
            ready = (len(pending) + self.margin - self.n_fft) // self.hop + 1
            if len(pending) >= size and ready > context:
                yield extract(pending)[:, done:ready]
                pending = pending[(ready - context) * self.hop :]
                done = context
        yield extract(pending)[:, done:]
