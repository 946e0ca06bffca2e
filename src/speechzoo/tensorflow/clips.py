"""From what Keras hands a metric or a loss to what a graph takes: padded clips, and lengths."""

from typing import NamedTuple

import tensorflow as tf

from speechzoo.errors import InputError


class Clips(NamedTuple):
    """A batch in which each clip starts at sample 0. One that is all padding has weight 0."""

    waveform: tf.Tensor  # float32 [batch, samples]
    lengths: tf.Tensor  # int64 [batch]
    weights: tf.Tensor  # float32 [batch]


def clips_of(
    y_pred: tf.Tensor, sample_weight: tf.Tensor = None, lengths: tf.Tensor = None
) -> Clips:
    """Find the clips in a model's output, `[batch, samples]` or `[batch, samples, 1]`.

    Padding is what the output's Keras mask hides, what has a weight of 0, and what lies past
    `lengths`. A clip runs from its first real sample to its last, so that it stays in one piece
    where `Masking` has hidden a zero inside it. Its weight is the mean over its real samples.
    """
    mask = getattr(y_pred, "_keras_mask", None)  # the attribute that Keras's masking guide names
    waveform = _waveform(y_pred)
    batch, samples = tf.unstack(tf.shape(waveform, tf.int64), 2)
    if mask is None and sample_weight is None and lengths is None:
        return Clips(waveform, tf.fill([batch], samples), tf.ones([batch]))

    positions = tf.range(samples)
    weights = tf.ones_like(waveform)
    if sample_weight is not None:
        weights *= _for_each_sample(sample_weight, "`sample_weight`", waveform)
    if mask is not None:
        weights *= _for_each_sample(mask, "The mask", waveform)
    if lengths is not None:
        weights *= tf.cast(positions < tf.cast(lengths, tf.int64)[:, None], tf.float32)

    real = tf.not_equal(weights, 0)
    starts = tf.reduce_min(tf.where(real, positions, samples), axis=1)
    ends = tf.reduce_max(tf.where(real, positions + 1, 0), axis=1)
    shifted = tf.gather(waveform, (starts[:, None] + positions) % samples, batch_dims=1)
    counts = tf.math.count_nonzero(real, axis=1, dtype=tf.float32)
    means = tf.math.divide_no_nan(tf.reduce_sum(weights, axis=1), counts)
    return Clips(shifted, tf.maximum(ends - starts, 0), means)


def _waveform(y_pred: tf.Tensor) -> tf.Tensor:
    waveform = tf.convert_to_tensor(y_pred)
    if waveform.shape.rank == 3 and waveform.shape[2] == 1:
        waveform = waveform[:, :, 0]
    if waveform.shape.rank not in (2, None) or not waveform.dtype.is_floating:
        raise InputError(
            "Expected floats of shape [batch, samples] or [batch, samples, 1], but the model "
            f"gives {waveform.dtype.name} of shape {waveform.shape}."
        )
    return tf.ensure_shape(tf.cast(waveform, tf.float32), [None, None])


def _for_each_sample(values: tf.Tensor, name: str, waveform: tf.Tensor) -> tf.Tensor:
    """One value for all, for each clip or for each sample, shaped to multiply the waveform."""
    values = tf.cast(values, tf.float32)
    given = values.shape
    if given.rank == 3 and given[2] == 1:
        values = values[:, :, 0]
    elif given.rank in (0, 1):
        values = tf.reshape(values, [-1, 1])
    fits = values.shape.rank == 2 and all(
        size in (1, None) or wanted in (size, None)
        for size, wanted in zip(values.shape, waveform.shape, strict=True)
    )
    if not fits:
        raise InputError(
            f"{name} has shape {given}, for audio of shape {waveform.shape}. Give it as [batch] "
            "or [batch, samples]."
        )
    return values
