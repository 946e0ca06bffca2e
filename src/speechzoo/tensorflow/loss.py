"""A model's score as a Keras loss, on the native translation."""

import keras
import tensorflow as tf

from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.errors import OptionError
from speechzoo.tensorflow.clips import Clips, clips_of
from speechzoo.tensorflow.scoring_model import ScoringModel
from speechzoo.tensorflow.translation import Translator, translate_graph


class ScoreLoss(keras.losses.Loss):  # type: ignore[misc]
    """How far one score of a Keras model's output lies below the top of its scale."""

    def __init__(
        self,
        model: ScoringModel,
        score: str,
        *,
        reduction: str | None,
        name: str,
        dtype: str | None,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        scorer = model.scorer
        if score not in scorer.names:
            raise OptionError(
                "`score` must be one of {choices}, not {given!r}.",
                choices=", ".join(scorer.names),
                given=score,
                option="score",
            )
        self._fewest_samples, self._best = model.fewest_samples, scorer.best
        self._column = scorer.names.index(score)
        self._options = model.config | {"score": score}
        self._translator = Translator()  # owns the weights
        constants = scorer.graph_constants(model.sample_rate)
        self._graph = translate_graph(
            self._translator, model.task.bundle, MAIN_GRAPH, constants=constants
        )

    def __call__(
        self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor = None
    ) -> tf.Tensor:
        """Keras would apply a mask to the losses. Here it must first cut the clips."""
        clips = clips_of(y_pred, sample_weight)
        reduce = _Reduction(self.name, self.reduction, self.dtype)
        return reduce(clips.weights, self._losses(clips), clips.weights)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        """The loss of each clip, `[batch]`."""
        return self._losses(clips_of(y_pred))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), **self._options}

    def _losses(self, clips: Clips) -> tf.Tensor:
        # A clip that is all padding would score NaN, and NaN times a weight of 0 is still NaN.
        is_real = clips.lengths > 0
        waveform = tf.where(is_real[:, None], clips.waveform, 0.0)
        lengths = tf.where(is_real, clips.lengths, tf.shape(waveform, tf.int64)[1])
        long_enough = tf.debugging.assert_greater_equal(
            lengths,
            tf.constant(self._fewest_samples, tf.int64),
            f"{type(self).__name__} needs clips of at least {self._fewest_samples:,} samples. "
            "Give it longer ones, or give a short one a weight of 0.",
        )
        with tf.control_dependencies([] if long_enough is None else [long_enough]):
            scores = self._graph(waveform, lengths)["scores"]
        return self._best - scores[:, self._column]


class _Reduction(keras.losses.Loss):  # type: ignore[misc]
    """Keras's own weighting and reduction, for losses that have already been computed."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_pred
