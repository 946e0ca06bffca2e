"""What the reader needs from any source of samples."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

WARM_UP_SECONDS = 0.8
"""A lossy decoder depends on earlier frames, so after a seek it starts this much too soon."""


class Decoder(Protocol):
    """A recording that is decoded once, in order."""

    sample_rate: int
    channels: int
    frames: int | None
    """The exact length, if it is known before decoding."""

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        """Yield `[frames, channels]` arrays, of about `size` frames where the format allows.

        `start` is the first frame wanted, which is reached by seeking.
        """
        ...
