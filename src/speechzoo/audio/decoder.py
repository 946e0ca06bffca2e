"""What the reader needs from any source of samples, and the limits that all of them share."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from speechzoo.errors import AudioError, OptionError
from speechzoo.messages import Message

Samples = NDArray[np.float32]

SAMPLE_RATES = range(1_000, 768_001)
KEPT_VALUES = 1 << 22
"""Up to this many samples, over all channels, are decoded once and then held in memory."""
WARM_UP_SECONDS = 0.8
"""A lossy decoder depends on earlier frames, so after a seek it starts this much too soon."""


class Decoder(Protocol):
    """A recording that is decoded in order, by one reader at a time."""

    sample_rate: int
    channels: int
    frames: int | None
    """The exact length, if it is known before decoding."""

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        """Yield `[frames, channels]` arrays, of about `size` frames where the format allows.

        `start` is the first frame wanted, which is reached by seeking.
        """
        ...


class Limit(NamedTuple):
    """The longest audio that a caller takes, and a sentence on what to do with more."""

    seconds: float = math.inf
    hint: str = ""

    def check(self, name: str, seconds: float, *, is_exact: bool = False) -> None:
        if seconds > self.seconds:
            raise AudioError(
                "{path} {lasts} the limit of {limit:g} s.{space}{hint}",
                path=name,
                lasts=f"lasts {seconds:,.2f} s, over" if is_exact else "is longer than",
                limit=self.seconds,
                space=" " if self.hint else "",
                hint=self.hint,
                option=Message(self.hint).option,
            )


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0


def check_sample_rate(rate: Any) -> None:
    """Refuse a rate that is given for audio that has no header."""
    if not (is_whole(rate) and int(rate) in SAMPLE_RATES):
        raise OptionError(
            "`sample_rate` must be a whole number of hertz from 1,000 to 768,000, not {given!r}.",
            given=rate,
            option="sample_rate",
        )
