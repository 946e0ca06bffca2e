"""The public names of the Keras metric and loss. Saved models refer to them, so they stay."""

from typing import ClassVar

import keras

from speechzoo.bundle.location import Source
from speechzoo.tensorflow.loss import ScoreLoss
from speechzoo.tensorflow.metric import MeanScores
from speechzoo.tensorflow.scoring_model import ScoringModel


@keras.saving.register_keras_serializable("speechzoo")
class MeanQuality(MeanScores):
    """The mean quality of a model's output, as `{name}_mos` and a key for each further score.

    Higher is better. No reference is needed, so `y_true` is ignored. Compile the model with
    `jit_compile=False`. A clip that is silent, too short or not finite makes the means NaN, and
    does not stop the training. Where one model has several of the same name, Keras's prefixes tell
    them apart: `{output}_{name}_mos`, `weighted_{name}_mos`.

    Args:
        source: A quality model, as for `speechzoo.load`; `revision` and `threads` likewise.
        sample_rate: The rate of the model's output, in hertz.
        name: The quality model's, by default.
    """

    _family: ClassVar[str | None] = None

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        *,
        revision: str | None = None,
        threads: int | None = None,
        name: str | None = None,
        dtype: str | None = None,
    ) -> None:
        model = ScoringModel(self._family, source, sample_rate, revision, threads)
        super().__init__(model, name=name or self._family or model.name, dtype=dtype)


@keras.saving.register_keras_serializable("speechzoo")
class QualityLoss(ScoreLoss):
    """5 minus the quality of a model's output: lower for better speech.

    It takes `[batch, samples]` or `[batch, samples, 1]`, with weights and masks as `MeanQuality`
    does, and ignores `y_true`. Compile the model with `jit_compile=False`.

    A network trained on this alone can learn to fool the quality model, with sounds that no
    listener likes. Add a loss that keeps it near its target, and listen.

    Args:
        source: A quality model, as for `speechzoo.load`; `revision` likewise. A saved model names
            it, and does not hold its weights.
        sample_rate: The rate of the model's output, in hertz. It must be one that the graph takes.
        score: Which of the bundle's scores to raise, such as `"noisiness"`.
    """

    _family: ClassVar[str | None] = None

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        *,
        score: str = "mos",
        revision: str | None = None,
        reduction: str | None = "sum_over_batch_size",
        name: str | None = None,
        dtype: str | None = None,
    ) -> None:
        model = ScoringModel(self._family, source, sample_rate, revision, threads=1)
        name = name or f"{self._family or model.name}_loss"
        super().__init__(model, score, reduction=reduction, name=name, dtype=dtype)


@keras.saving.register_keras_serializable("speechzoo")
class MeanNisqa(MeanQuality):
    """`MeanQuality` for NISQA alone, logged as `nisqa_mos` and so on by any of its models."""

    _family = "nisqa"


@keras.saving.register_keras_serializable("speechzoo")
class NisqaLoss(QualityLoss):
    """`QualityLoss` for NISQA alone."""

    _family = "nisqa"
