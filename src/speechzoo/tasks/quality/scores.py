"""What a quality model's methods return. A family adds its own scores to these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scores:
    """`mos` is the overall quality, from about 1 (bad) to 5 (excellent). Nothing clamps it."""

    mos: float


@dataclass(frozen=True, kw_only=True)
class WindowScores(Scores):
    """The scores of the audio from `start` to `end`, in seconds. They are NaN if it is silent."""

    start: float
    end: float
