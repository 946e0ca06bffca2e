"""Speech quality scores from NISQA, which analyses audio at its own rate."""

from dataclasses import dataclass

from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo.tasks.quality.scores import Scores, WindowScores
from speechzoo.tasks.quality.task import QualityModel


@dataclass(frozen=True)
class NisqaScores(Scores):
    """Higher is better on all five.

    `mos` is the overall quality, or the naturalness for `nisqa_tts`. The rest are None for a
    model that does not predict them.
    """

    noisiness: float | None = None
    discontinuity: float | None = None
    coloration: float | None = None
    loudness: float | None = None


@dataclass(frozen=True)
class NisqaWindowScores(WindowScores, NisqaScores):
    """The same, from `start` to `end`."""


class Nisqa(QualityModel[NisqaScores, NisqaWindowScores]):
    """Overall quality and four causes of its loss, or the naturalness of synthetic speech."""

    settings: NisqaSettings
    clip_scores = NisqaScores
    window_scores = NisqaWindowScores

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)
        # "Reuse" holds a dead tensor's memory for a later one of its shape, which crowds the cache.
        # Without it, that memory is free at once for a tensor of any shape.
        options.enable_mem_reuse = False
