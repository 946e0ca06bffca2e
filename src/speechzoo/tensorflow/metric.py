"""A model's scores as a Keras metric."""

import inspect
import traceback
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from speechzoo.bundle.session import Array
from speechzoo.errors import InputError
from speechzoo.tasks.offers import Values
from speechzoo.tensorflow.callback import call
from speechzoo.tensorflow.clips import clips_of
from speechzoo.tensorflow.scoring_model import ScoringModel


class MeanScores(keras.metrics.Metric):  # type: ignore[misc]
    """The mean of each score of a Keras model's output, logged as `{name}_{score}`."""

    _direction = "up"  # read by Keras's callbacks when their mode is "auto"

    def __init__(self, model: ScoringModel, *, name: str, dtype: str | None) -> None:
        self._logged_keys: tuple[str, ...] = ()
        super().__init__(name=name, dtype=dtype)
        self._options = model.config | {"threads": model.threads}
        self._rate = model.sample_rate
        self._score, self._outputs = model.scorer.score, model.scorer.names
        self.total = self.add_variable((len(self._outputs),), "zeros", name="total")
        self.count = self.add_variable((), "zeros", name="count")

    def update_state(
        self,
        y_true: tf.Tensor,
        y_pred: tf.Tensor,
        sample_weight: tf.Tensor = None,
        *,
        lengths: tf.Tensor = None,
    ) -> None:
        """Add a batch `[batch, samples]` or `[batch, samples, 1]`.

        Args:
            sample_weight: For each clip, or for each sample with 0 on padding. What a Keras mask
                hides is padding too.
            lengths: In a loop of your own, the samples of each clip in a padded batch.
        """
        clips = clips_of(y_pred, sample_weight, lengths)
        spec = tf.TensorSpec([None, len(self._outputs)], tf.float32)
        scores = call(self._scores, [clips.waveform, clips.lengths], {"scores": spec})["scores"]
        weighted = tf.math.multiply_no_nan(scores, clips.weights[:, None])
        self.total.assign_add(tf.cast(tf.reduce_sum(weighted, axis=0), self.dtype))
        self.count.assign_add(tf.cast(tf.reduce_sum(clips.weights), self.dtype))

    def result(self) -> dict[str, tf.Tensor]:
        prefix = self._name_in_logs()
        self._logged_keys = tuple(f"{prefix}_{score}" for score in self._outputs)
        means = tf.unstack(tf.math.divide_no_nan(self.total, self.count))
        return dict(zip(self._logged_keys, means, strict=True))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), **self._options}

    def _scores(self, waveform: Array, lengths: Array) -> Values:
        clips = zip(waveform, lengths, strict=True)
        rows = [self._score(samples[:length], self._rate) for samples, length in clips]
        return {"scores": np.reshape(rows, (len(rows), len(self._outputs)))}

    # Keras assumes one key for each metric, and tells a metric nothing of its model or callbacks.
    # So the two methods below ask who is calling. If Keras changes, both give the plain name.

    @property
    def name(self) -> str:
        """The name given, except to a callback that is looking for the metric it monitors."""
        if caller := _caller("._set_monitor_op"):
            key: str = caller["self"].monitor.removeprefix("val_")
            if key in self._logged_keys:
                return key
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def _name_in_logs(self) -> str:
        """Keras makes each compiled metric's name unique, but drops it if the result has keys."""
        if caller := _caller("CompileMetrics.result"):
            namesakes = [metric for metric in caller["self"].metrics if metric.name == self.name]
            if sum(metric is self for metric in namesakes) > 1:
                raise InputError(
                    f"One {type(self).__name__} is compiled into this model twice, which would mix "
                    "its means. Make a new one for each place."
                )
            if len(namesakes) > 1:
                return str(caller.get("name", self.name))
        return self.name


def _caller(method: str) -> dict[str, Any]:
    """The local variables of the innermost running method of that name, or none."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_qualname.endswith(method):
            return dict(frame.f_locals)
    return {}
