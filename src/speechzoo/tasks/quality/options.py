"""The options of `score_windows` and `live`. `score` has none but the choice of audio."""

import math
from dataclasses import dataclass
from numbers import Real

from speechzoo.errors import OptionError
from speechzoo.tasks.quality.settings import QualitySettings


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
        if not _is_positive(self.window):
            raise OptionError(
                "`window` must be a positive number of seconds, not {given!r}.",
                given=self.window,
                option="window",
            )
        if self.hop is not None and not _is_positive(self.hop):
            raise OptionError(
                "`hop` must be a positive number of seconds, not {given!r}.",
                given=self.hop,
                option="hop",
            )

    def check(self, settings: QualitySettings) -> None:
        """Refuse a window that this model cannot score."""
        if self.window > settings.max_seconds:
            raise OptionError(
                "`window` is {given:g} s, over this model's limit of {limit:g} s. Choose a shorter "
                "one, such as 10 s.",
                given=self.window,
                limit=settings.max_seconds,
                option="window",
            )
        if self.window < settings.min_seconds:
            raise self.too_short(settings.min_seconds)

    def too_short(self, least: float) -> OptionError:
        return OptionError(
            "`window` must be at least {least:.3g} s, not {given:g}.",
            least=least,
            given=self.window,
            option="window",
        )


def _is_positive(seconds: object) -> bool:
    return isinstance(seconds, Real) and 0 < float(seconds) < math.inf
