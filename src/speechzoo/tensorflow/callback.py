"""Calling numpy code from a TensorFlow graph without losing types and shapes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf


def call(
    function: Callable[..., Mapping[str, Any]],
    inputs: Sequence[tf.Tensor],
    specs: Mapping[str, tf.TensorSpec],
) -> dict[str, tf.Tensor]:
    """`function(*arrays)`, with its results as the tensors that `specs` describe."""

    def run(*arrays: Any) -> list[Any]:
        results = function(*map(_plain, arrays))
        return [_array(results[name], spec.dtype) for name, spec in specs.items()]

    dtypes = [spec.dtype for spec in specs.values()]
    outputs = tf.nest.flatten(tf.numpy_function(run, inputs, dtypes, stateful=False))
    return {
        name: tf.ensure_shape(output, spec.shape)
        for (name, spec), output in zip(specs.items(), outputs, strict=True)
    }


def _plain(value: Any) -> Any:
    """A lone string arrives as bytes from a graph, but inside an array when run eagerly."""
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def _array(value: Any, dtype: tf.DType) -> Any:
    if dtype != tf.string:
        return np.asarray(value, dtype.as_numpy_dtype)
    if isinstance(value, str):
        return np.array(value.encode(), object)
    return np.array([item.encode() for item in value], object)
