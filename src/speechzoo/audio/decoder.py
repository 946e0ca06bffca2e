"""What the reader needs from any source of samples."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


class Decoder(Protocol):
    """A recording that is decoded once, from start to end."""

    sample_rate: int
    channels: int
    frames: int | None
    """The exact length, if it is known before decoding."""

    def chunks(self, size: int) -> Iterator[Samples]:
        """Yield `[frames, channels]` arrays, of about `size` frames where the format allows."""
        ...
