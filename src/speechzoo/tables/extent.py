"""A first look at an item's recording, for where only the audio can say what a list means."""

import functools
import math
from dataclasses import dataclass

from speechzoo.audio import open_audio
from speechzoo.audio.sources import Excerpt
from speechzoo.errors import AudioError
from speechzoo.notices import collect_warnings
from speechzoo.tables.items import Item


@dataclass(frozen=True)
class Extent:
    sample_rate: int
    channels: int
    seconds: float
    """Infinite if no header gives it, and it is longer than the caller cared to know."""


class Extents:
    """Remembers the latest recordings, since a list's rows for one of them come together."""

    def __init__(self) -> None:
        self._measure = functools.lru_cache(maxsize=256)(_measure)

    def of(self, item: Item, up_to: float = 0) -> Extent | None:
        """None if it cannot be read, which its row will say. At most `up_to` s are decoded."""
        if item.error or not item.stamp():  # A pipe can be read only once.
            return None
        rounded = 2 ** math.ceil(math.log2(up_to + 1)) if up_to > 0 else 0
        return self._measure(Excerpt(item.source, track=item.track), rounded)


def _measure(audio: Excerpt, up_to: int) -> Extent | None:
    try:
        with collect_warnings(), open_audio(audio, channel="mix") as stream:
            rate, frames = stream.sample_rate, stream.frames or math.inf
            if stream.frames is None and up_to:
                frames = 0
                for block in stream.blocks(rate):
                    frames += len(block)
                    if frames > up_to * rate:
                        frames = math.inf
                        break
            return Extent(rate, stream.channels, frames / rate)
    except AudioError:
        return None
