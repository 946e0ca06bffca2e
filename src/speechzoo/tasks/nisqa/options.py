"""The options of `score_windows` and `live`. `score` has none but the choice of audio."""

import math
from dataclasses import dataclass
from numbers import Real

from speechzoo.errors import OptionError
from speechzoo.tasks.nisqa.settings import NisqaSettings

__all__ = ["WindowOptions"]


@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    """How a recording is cut into clips.

    Attributes:
        window: Seconds in each clip.
        hop: Seconds from the start of one to the next. None puts them end to end.
    """

    window: float = 10.0
    hop: float | None = None

    def __post_init__(self) -> None:
        _check_positive("window", self.window)
        if self.hop is not None:
            _check_positive("hop", self.hop)

    def check(self, settings: NisqaSettings) -> None:
        """Refuse a window that this model cannot score."""
        if self.window > settings.max_seconds:
            raise OptionError(
                f"`window` is {self.window:g} s, over this model's limit of "
                f"{settings.max_seconds:g} s. Choose a shorter one; 10 s suits NISQA."
            )
        # `hop_seconds` is the spectrogram's step, and not the `hop` between windows.
        one_segment = round((settings.segment_frames - 1) * settings.hop_seconds, 9)
        if self.window < one_segment:
            raise OptionError(f"`window` must be at least {one_segment:g} s, not {self.window:g}.")


def _check_positive(name: str, seconds: object) -> None:
    if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise OptionError(f"`{name}` must be a positive number of seconds, not {seconds!r}.")
