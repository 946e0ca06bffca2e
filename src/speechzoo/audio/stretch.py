"""The part of a recording between two times, as a recording of its own."""

import math
import numbers
from collections.abc import Iterator, Sequence

from speechzoo.audio.decoder import Decoder, Samples
from speechzoo.audio.refusals import unusable
from speechzoo.errors import AudioError

_ROUNDING_SECONDS = 0.5
"""Lists round their times. Like Kaldi, we take an end this far past the recording's for its end."""


def check_times(start: object, end: object) -> None:
    """Refuse times that choose no stretch of any recording."""
    for label, value in (("start", start), ("end", end)):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value is not None and not (is_number and 0 <= value < math.inf):  # type: ignore[operator]
            raise AudioError(f"The {label} must be a number of seconds from 0, not {value!r}.")
    if end is not None and end <= (start or 0):  # type: ignore[operator]
        raise AudioError(f"The end ({end} s) must be after the start ({start or 0} s).")


class StretchDecoder:
    """Decodes from `start` to `end`, in seconds, each rounded to the nearest sample."""

    def __init__(
        self,
        whole: Decoder,
        name: str,
        start: float | None,
        end: float | None,
        channels: Sequence[int] | None = None,
    ) -> None:
        check_times(start, end)
        if channels is not None and not all(0 <= each < whole.channels for each in channels):
            raise unusable(
                name,
                f"has {whole.channels} channel(s), but its list names channel "
                f"{max(channels)}. Check that the list is for this file.",
            )
        self.sample_rate = whole.sample_rate
        self.channels = whole.channels if channels is None else len(channels)
        self.first = _nearest_frame(start or 0, whole.sample_rate)
        self._stop = None if end is None else _nearest_frame(end, whole.sample_rate)
        self._whole = whole
        self._name = name
        self._kept = slice(None) if channels is None else list(channels)
        self.frames: int | None = None
        if whole.frames is not None:
            if self.first and self.first >= whole.frames:
                raise self._starts_too_late(f"lasts {whole.frames / self.sample_rate:,.2f} s")
            stop = whole.frames if self._stop is None else min(self._stop, whole.frames)
            self.frames = stop - self.first

    @property
    def most_frames(self) -> float:
        return math.inf if self._stop is None else self._stop - self.first

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        position = first = self.first + start
        if self._stop is not None:
            size = max(1, min(size, self._stop - first))
        for chunk in self._whole.chunks(size, first):
            wanted = None if self._stop is None else self._stop - position
            position += len(chunk)
            yield chunk[:wanted, self._kept]
            if self._stop is not None and position >= self._stop:
                return
        if first and position == first:
            raise self._starts_too_late("ends sooner")
        if self._stop is not None and self._stop - position > _ROUNDING_SECONDS * self.sample_rate:
            raise unusable(
                self._name,
                f"ends at {position / self.sample_rate:,.2f} s, before the end that was asked for "
                f"({self._stop / self.sample_rate:,.2f} s). Check the times, or leave the end out.",
            )

    def _starts_too_late(self, length: str) -> AudioError:
        return AudioError(
            "The start is at {start:,.2f} s, but {path} {length}. Give times in seconds.",
            start=self.first / self.sample_rate,
            path=self._name,
            length=length,
        )


def _nearest_frame(seconds: float, sample_rate: int) -> int:
    return round(min(float(seconds) * sample_rate, 2.0**62))
