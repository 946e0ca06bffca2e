"""The options of `speechzoo split`."""

import math
from dataclasses import dataclass
from typing import Literal, LiteralString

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
        language: The one that is spoken, for the transcriber.
        min_confidence: Clips whose transcript has less are dropped.
        keep_cut: Keep clips that were cut inside speech, although they are transcribed.
        format: Of the clips' files.
        layout: LJSpeech's, or else NeMo's.
        resample: The clips' sample rate.
        loudness: Each clip's, in LUFS.
    """

    min_length: float = 1.0
    max_length: float = 15.0
    max_pause: float = 1.0
    padding: float = 0.15
    threshold: float = 0.5
    min_mos: float | None = None
    language: str | None = None
    min_confidence: float | None = None
    keep_cut: Literal[True] | None = None
    format: str = "wav"
    layout: Literal["ljspeech"] | None = None
    resample: int | None = None
    loudness: float | None = None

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
        if self.layout == "ljspeech" and self.format != "wav":
            raise OptionError("LJSpeech's clips are WAV. Leave `format` out.", option="format")
        _check("min_confidence", self.min_confidence, 0, 1)
        _check("resample", self.resample, 8000, 192_000)
        _check("loudness", self.loudness, -60, -5)

    @property
    def clips_folder(self) -> str:
        return "wavs" if self.layout == "ljspeech" else "clips"

    def check_without_text(self) -> None:
        """Refuse what has no meaning unless the clips are transcribed."""
        for name in ("layout", "language", "min_confidence", "keep_cut"):
            if getattr(self, name) is not None:
                text = "`" + name + "` needs the clips' text. Name a model for `transcribe`."
                raise OptionError(text, option="transcribe")


def _check(name: LiteralString, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        text = "`" + name + "` must be from {least:g} to {most:g}, not {value:g}."
        raise OptionError(text, least=least, most=most, value=value, option=name)
