"""Which inputs go to a worker together: short ones, as far as can be told without opening them."""

import math
import os
import stat
from collections.abc import Iterable

from speechzoo.audio.sources import AudioSource
from speechzoo.batch.rows import Request
from speechzoo.tables.items import Item, is_stream
from speechzoo.tables.paths import has_audio_suffix

_BYTES_PER_SECOND = 96_000  # as in a WAV at 48 kHz
_LOSSY_RATIO = 12  # of that to 64 kbit/s
_LOSSLESS = (".wav", ".flac", ".aif", ".aiff", ".sph")
_LONG_SHARE = 0.25
"""An input that would take more of a batch than this goes alone."""


class Backlog:
    """The requests that no worker has yet, in order. `left` is about how many they are."""

    def __init__(self, requests: Iterable[Request], count: int, batch_bytes: int) -> None:
        self.left = count
        self._batch_bytes = batch_bytes
        self._sized = ((request, self._share(request.item)) for request in requests)
        self._next: tuple[Request, float] | None = None
        self._last_member: AudioSource | None = None

    def take(self, most: int) -> list[Request]:
        """The next batch, of up to `most` requests. It is empty when none is left."""
        batch: list[Request] = []
        filled = 0.0
        while len(batch) < max(most, 1) and (sized := self._next or next(self._sized, None)):
            request, share = self._next = sized
            filled += share
            if batch and filled > 1:
                break
            batch.append(request)
            self._next = None
        self.left -= len(batch)
        return batch

    def _share(self, item: Item) -> float:
        share = self._size(item) / self._batch_bytes
        return share if share <= _LONG_SHARE else math.inf

    def _size(self, item: Item) -> float:
        """In bytes, once decoded. A dataset's recording may be held whole for its segments."""
        source = item.source
        whole = _file_size(source) if isinstance(source, str) else source.size
        is_new_member = item.embedded not in (None, self._last_member)
        self._last_member = item.embedded
        if item.end is None or whole == math.inf:
            return whole * _LOSSY_RATIO if _may_be_lossy(item) else whole
        segment = (item.end - (item.start or 0)) * _BYTES_PER_SECOND
        return max(segment, whole) if is_new_member else segment


def _may_be_lossy(item: Item) -> bool:
    """A parquet row's name tells nothing, and a text's or an array's is no audio's."""
    is_audio = item.embedded is not None or has_audio_suffix(item.path)
    return is_audio and not item.path.lower().endswith(_LOSSLESS)


def _file_size(path: str) -> float:
    """A pipe has no end in sight, and nothing may wait for it."""
    if is_stream(path):
        return math.inf
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would treble the cost)
    except (OSError, ValueError):  # Whoever opens it says why.
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else math.inf
