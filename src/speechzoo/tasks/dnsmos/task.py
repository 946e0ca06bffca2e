"""Speech, background and overall quality from DNSMOS."""

from dataclasses import dataclass

from speechzoo.batch.steps import ALONE
from speechzoo.tasks.quality.scores import Scores, WindowScores
from speechzoo.tasks.quality.task import QualityModel


@dataclass(frozen=True)
class DnsmosScores(Scores):
    """Higher is better on all four.

    `mos`, `signal` and `background` are the original's OVRL, SIG and BAK, after ITU-T P.835.
    `p808` is the overall quality again, from a second network, after ITU-T P.808.
    """

    signal: float
    background: float
    p808: float


@dataclass(frozen=True)
class DnsmosWindowScores(WindowScores, DnsmosScores):
    """The same, from `start` to `end`."""


class Dnsmos(QualityModel[DnsmosScores, DnsmosWindowScores]):
    """How much noise there is, and how much the speech has suffered. It hears up to 8 kHz."""

    clip_scores = DnsmosScores
    window_scores = DnsmosWindowScores
    batching = ALONE
