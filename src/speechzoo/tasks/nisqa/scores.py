"""What NISQA's methods return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scores:
    """Higher is better on all five. The scale is nominally 1 to 5, but nothing clamps it.

    `mos` is the overall quality, or the naturalness for `nisqa_tts`. The rest are None for a
    model that does not predict them.
    """

    mos: float
    noisiness: float | None = None
    discontinuity: float | None = None
    coloration: float | None = None
    loudness: float | None = None


@dataclass(frozen=True, kw_only=True)
class WindowScores(Scores):
    """The scores of the audio from `start` to `end`, in seconds."""

    start: float
    end: float
