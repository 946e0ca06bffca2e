"""Speech quality from Distill-MOS."""

from speechzoo.audio.decoder import Samples
from speechzoo.batch.steps import ALONE
from speechzoo.bundle.session import SessionOptions, keep_layer_norms_unfused
from speechzoo.tasks.distill_mos.sinc import resample_as_torchaudio
from speechzoo.tasks.quality.scores import Scores, WindowScores
from speechzoo.tasks.quality.task import QualityModel


class DistillMos(QualityModel):
    """Overall quality, whatever the level. It hears up to 8 kHz."""

    clip_scores = Scores
    window_scores = WindowScores
    batching = ALONE

    @staticmethod
    def resample(samples: Samples, source: int, target: int) -> Samples:
        return resample_as_torchaudio(samples, source, target)

    @staticmethod
    def tune_session(options: SessionOptions, graph: str) -> None:
        keep_layer_norms_unfused(options)
