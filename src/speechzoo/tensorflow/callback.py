"""Calling numpy code from a TensorFlow graph without losing types and shapes."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from speechzoo.bundle.session import Array
from speechzoo.tasks.offers import Values

Tensors = dict[str, tf.Tensor]


def call(
    function: Callable[..., Values],
    inputs: Sequence[tf.Tensor],
    specs: Mapping[str, tf.TensorSpec],
    *,
    reads_files: bool = False,
) -> Tensors:
    """`function(*arrays)`, with its results as the tensors that `specs` describe.

    Unless it `reads_files`, TensorFlow may reuse an earlier result for the same inputs.
    """

    def run(*arrays: object) -> list[Array]:
        results = function(*map(_plain, arrays))
        return [_array(results[name], spec.dtype) for name, spec in specs.items()]

    dtypes = [spec.dtype for spec in specs.values()]
    outputs = tf.nest.flatten(tf.numpy_function(run, inputs, dtypes, stateful=reads_files))
    return {
        name: tf.ensure_shape(output, spec.shape)
        for (name, spec), output in zip(specs.items(), outputs, strict=True)
    }


def _plain(value: object) -> object:
    """A lone string arrives as bytes from a graph, but inside an array when run eagerly."""
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def _array(value: ArrayLike, dtype: tf.DType) -> Array:
    if dtype != tf.string:
        return np.asarray(value, dtype.as_numpy_dtype)
    strings = np.asarray(value, object)
    return np.array([text.encode() for text in strings.flat], object).reshape(strings.shape)
