"""NISQA as a Keras loss, on the native translation."""

import os

import keras
import tensorflow as tf

from speechzoo.bundle import MAIN_GRAPH
from speechzoo.bundle.finding import Source
from speechzoo.errors import OptionError
from speechzoo.tasks.nisqa.tensorflow import fewest_samples
from speechzoo.tensorflow.clips import Clips, clips_of
from speechzoo.tensorflow.metric import load_nisqa
from speechzoo.tensorflow.translation import Translator, translate_graph

_BEST = 5.0  # the top of NISQA's nominal scale


@keras.saving.register_keras_serializable("speechzoo")
class NisqaLoss(keras.losses.Loss):  # type: ignore[misc]
    """5 minus the NISQA score of a model's output: lower for better speech.

    It takes `[batch, samples]` or `[batch, samples, 1]`, with weights and masks as `MeanNisqa`
    does, and ignores `y_true`. Compile the model with `jit_compile=False`.

    A network trained on this alone can learn to fool NISQA, with sounds that no listener likes.
    Add a loss that keeps it near its target, and listen.

    Args:
        source: A NISQA bundle, as for `speechzoo.load`; `revision` likewise. A saved model names
            it, and does not hold its weights.
        sample_rate: The rate of the model's output, in hertz.
        score: Which of the bundle's scores to raise, such as `"noisiness"`.
    """

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        *,
        score: str = "mos",
        revision: str | None = None,
        reduction: str | None = "sum_over_batch_size",
        name: str = "nisqa_loss",
        dtype: str | None = None,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        model = load_nisqa(source, revision, threads=1)
        if score not in model.outputs:
            raise OptionError(f"`score` must be one of {', '.join(model.outputs)}, not {score!r}.")
        self._fewest_samples = fewest_samples(model.settings, sample_rate)
        self._column = list(model.outputs).index(score)
        self._options = {
            "source": os.fspath(source),
            "sample_rate": int(sample_rate),
            "score": score,
            "revision": revision,
        }
        self._translator = Translator()  # owns the weights
        self._nisqa = translate_graph(
            self._translator, model.bundle, MAIN_GRAPH, constants={"sample_rate": sample_rate}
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
            f"NisqaLoss needs clips of at least {self._fewest_samples:,} samples. Give it longer "
            "ones, or give a short one a weight of 0.",
        )
        with tf.control_dependencies([] if long_enough is None else [long_enough]):
            scores = self._nisqa(waveform, lengths)["scores"]
        return _BEST - scores[:, self._column]


class _Reduction(keras.losses.Loss):  # type: ignore[misc]
    """Keras's own weighting and reduction, for losses that have already been computed."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return y_pred
