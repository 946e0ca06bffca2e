"""The options of `speechzoo split`."""

import math
from dataclasses import dataclass
from typing import LiteralString

from speechzoo.errors import OptionError

CLIP_FORMATS = ("wav", "flac")
SHORTEST_CLIP = 0.2
LONGEST_CLIP = 300.0


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """Which clips to make. Durations are in seconds.

    Attributes:
        min_length: No clip is shorter.
        max_length: No clip is longer.
        max_pause: A longer pause is never inside a clip.
        padding: The most of a pause that is kept at each end of a clip.
        threshold: Speech starts at this probability.
        min_mos: Clips that score less are dropped.
        format: Of the clips' files.
    """

    min_length: float = 1.0
    max_length: float = 15.0
    max_pause: float = 1.0
    padding: float = 0.15
    threshold: float = 0.5
    min_mos: float | None = None
    format: str = "wav"

    def __post_init__(self) -> None:
        _check("min_length", self.min_length, SHORTEST_CLIP, LONGEST_CLIP)
        _check("max_length", self.max_length, SHORTEST_CLIP, LONGEST_CLIP)
        if self.max_length <= self.min_length:
            raise OptionError(
                "`max_length` ({most:g} s) must be more than `min_length` ({least:g} s).",
                most=self.max_length,
                least=self.min_length,
                option="max_length",
            )
        _check("max_pause", self.max_pause, 0, LONGEST_CLIP)
        _check("padding", self.padding, 0, LONGEST_CLIP)
        _check("threshold", self.threshold, 0, 1)
        if self.min_mos is not None and not math.isfinite(self.min_mos):
            text = "`min_mos` must be a score, such as 3.5, not {value}."
            raise OptionError(text, value=self.min_mos, option="min_mos")
        if self.format not in CLIP_FORMATS:
            text = "`format` must be wav or flac, not {value!r}."
            raise OptionError(text, value=self.format, option="format")


def _check(name: LiteralString, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        text = "`" + name + "` must be from {least:g} to {most:g}, not {value:g}."
        raise OptionError(text, least=least, most=most, value=value, option=name)
