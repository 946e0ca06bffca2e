"""NISQA as a Keras metric."""

import os
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from speechzoo.bundle.finding import Source
from speechzoo.errors import InputError
from speechzoo.loading import load
from speechzoo.tensorflow.wrapper import graph_function


@keras.saving.register_keras_serializable("speechzoo")
class MeanNisqa(keras.metrics.Metric):  # type: ignore[misc]
    """The mean NISQA scores of a model's output, as `{name}_mos`, `{name}_noisiness` and so on.

    NISQA needs no reference, so `y_true` is ignored. Compile the model with `jit_compile=False`.
    A clip that is too short or not finite makes the means NaN, and does not stop the training.

    Args:
        source: A NISQA bundle, as for `speechzoo.load`; `revision` and `threads` likewise.
        sample_rate: The rate of the model's output, in hertz.
    """

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        *,
        revision: str | None = None,
        threads: int | None = None,
        name: str = "nisqa",
        dtype: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        model = load(source, revision, threads)
        if (task := model.bundle.manifest.task) != "nisqa":
            raise InputError(
                f"{source} is a {task} bundle, and MeanNisqa needs a nisqa one. To make one: "
                "speechzoo-export model=nisqa"
            )
        if not isinstance(sample_rate, int | np.integer) or sample_rate < 1000:
            raise InputError(f"sample_rate must be a whole number of hertz, not {sample_rate!r}.")
        if (trained := model.settings["resample_to"]) not in (None, sample_rate):
            raise InputError(f"{source} was trained on {trained} Hz. Give it audio at that rate.")
        self._options = {
            "source": os.fspath(source),
            "sample_rate": int(sample_rate),
            "revision": revision,
            "threads": threads,
        }
        self._score, self._outputs = graph_function(model), model.outputs
        self.total = self.add_variable((len(self._outputs),), "zeros", name="total")
        self.count = self.add_variable((), "zeros", name="count")

    def update_state(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None, *, lengths: Any = None
    ) -> None:
        """Add a batch `[batch, samples]` or `[batch, samples, 1]`, with a weight for each clip.

        In a loop of your own, `lengths` gives the samples of each clip in a padded batch.
        """
        waveform = tf.convert_to_tensor(y_pred)
        if waveform.shape.rank == 3 and waveform.shape[2] == 1:
            waveform = waveform[:, :, 0]
        if waveform.shape.rank not in (2, None):
            raise InputError(
                f"MeanNisqa takes [batch, samples] or [batch, samples, 1], not {waveform.shape}."
            )
        scores = self._score(waveform, lengths, self._options["sample_rate"])["scores"]
        scores = tf.cast(scores, self.dtype)
        weights = tf.ones_like(scores[:, :1])
        if sample_weight is not None:
            given = tf.reshape(tf.cast(sample_weight, self.dtype), [-1, 1])
            weights = tf.broadcast_to(given, tf.shape(weights))
        self.total.assign_add(tf.reduce_sum(tf.math.multiply_no_nan(scores, weights), 0))
        self.count.assign_add(tf.reduce_sum(weights))

    def result(self) -> dict[str, tf.Tensor]:
        means = tf.unstack(tf.math.divide_no_nan(self.total, self.count))
        return {f"{self.name}_{key}": mean for key, mean in zip(self._outputs, means, strict=True)}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options}
