"""The options of `detect` and `live`."""

import math
from dataclasses import dataclass
from numbers import Real

from speechzoo.errors import OptionError

__all__ = ["DetectOptions"]

_FRAME_SECONDS = 0.032  # at both of Silero's rates


@dataclass(frozen=True, kw_only=True)
class DetectOptions:
    """When speech begins and ends. Durations are in seconds.

    Attributes:
        threshold: Speech starts at a frame with at least this probability.
        silence_threshold: It ends below this one; by default 0.15 under `threshold`.
        min_speech: Speech that is no longer than this is dropped.
        max_speech: Longer speech is split, at its longest pause if it has one.
        min_silence: A shorter pause does not end a segment.
        padding: Added at both ends of each segment.
    """

    threshold: float = 0.5
    silence_threshold: float | None = None
    min_speech: float = 0.25
    max_speech: float | None = None
    min_silence: float = 0.1
    padding: float = 0.03

    def __post_init__(self) -> None:
        _check_probability("threshold", self.threshold, most=1)
        if self.silence_threshold is not None:
            _check_probability("silence_threshold", self.silence_threshold, most=self.threshold)
        _check_seconds("min_speech", self.min_speech)
        _check_seconds("min_silence", self.min_silence)
        _check_seconds("padding", self.padding)
        if self.max_speech not in (None, math.inf):
            _check_seconds("max_speech", self.max_speech, least=2 * (self.padding + _FRAME_SECONDS))


def _check_probability(name: str, value: object, most: float) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise _refusal(name, f"from 0 to {most:g}", value)


def _check_seconds(name: str, value: object, least: float = 0) -> None:
    if not (isinstance(value, Real) and least <= float(value) < math.inf):
        raise _refusal(name, f"at least {least:g} seconds", value)


def _refusal(name: str, allowed: str, value: object) -> OptionError:
    template = f"`{name}`" + " must be {allowed}, not {value!r}."
    return OptionError(template, allowed=allowed, value=value, option=name)
