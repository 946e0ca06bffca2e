"""Operators that make, reshape, cut and pick from tensors without computing on their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from speechzoo.tensorflow.operators.common import (
    Operator,
    UnsupportedError,
    constant,
    expect,
    shape_of,
)


def shape(x: tf.Tensor, *, start: int = 0, end: int | None = None) -> tf.Tensor:
    return shape_of(x)[start:end]


def constant_of_shape(sizes: tf.Tensor, *, value: NDArray[Any] | None = None) -> tf.Tensor:
    return tf.fill(sizes, np.float32(0) if value is None else value.reshape(()))


def range_(start: tf.Tensor, limit: tf.Tensor, delta: tf.Tensor) -> tf.Tensor:
    """A limit that lies behind the start gives nothing, where TensorFlow would fail."""
    towards = tf.maximum if constant("delta", delta) > 0 else tf.minimum
    return tf.range(start, towards(start, limit), delta)


def reshape(x: tf.Tensor, sizes: tf.Tensor, *, allowzero: int = 0) -> tf.Tensor:
    known = tf.get_static_value(sizes)
    if not allowzero and (known is None or not known.all()):  # a zero means "as it was"
        rank = sizes.shape[0]
        before = tf.pad(shape_of(x), [[0, rank]])[:rank]
        sizes = tf.where(tf.equal(sizes, 0), before, sizes)
    return tf.reshape(x, sizes)


def expand(x: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    return tf.broadcast_to(x, tf.broadcast_dynamic_shape(shape_of(x), sizes))


def squeeze(x: tf.Tensor, axes: tf.Tensor = None) -> tf.Tensor:
    if axes is None and not x.shape.is_fully_defined():  # the rank would depend on the data
        raise UnsupportedError("no axes")
    return tf.squeeze(x, None if axes is None else constant("axes", axes))


def unsqueeze(x: tf.Tensor, axes: tf.Tensor) -> tf.Tensor:
    chosen = np.ravel(constant("axes", axes))
    for axis in sorted(chosen % (x.shape.rank + len(chosen))):
        x = tf.expand_dims(x, int(axis))
    return x


def transpose(x: tf.Tensor, *, perm: Sequence[int] | None = None) -> tf.Tensor:
    return tf.transpose(x, perm)


def concatenate(*inputs: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.concat(inputs, axis)


def split(
    x: tf.Tensor, sizes: tf.Tensor = None, *, axis: int = 0, num_outputs: int = 0
) -> list[tf.Tensor]:
    if sizes is None:  # equal parts, but for a shorter last one
        total = shape_of(x)[axis]
        part = (total + num_outputs - 1) // num_outputs
        sizes = tf.stack([part] * (num_outputs - 1) + [total - part * (num_outputs - 1)])
    return list(tf.split(x, sizes, axis, num=sizes.shape[0]))


def slice_(
    x: tf.Tensor,
    starts: tf.Tensor,
    ends: tf.Tensor,
    axes: tf.Tensor = None,
    steps: tf.Tensor = None,
) -> tf.Tensor:
    rank, count = x.shape.rank, starts.shape[0]
    chosen = list(range(count)) if axes is None else [a % rank for a in constant("axes", axes)]

    def for_every_axis(values: tf.Tensor, default: int) -> tf.Tensor:
        known = tf.get_static_value(values)  # constant bounds let TensorFlow infer the shape
        items = tf.unstack(tf.cast(values, tf.int64), count) if known is None else known.tolist()
        by_axis = dict(zip(chosen, items, strict=True))
        return tf.convert_to_tensor([by_axis.get(a, default) for a in range(rank)], tf.int64)

    whole = sum(1 << axis for axis in range(rank) if axis not in chosen)
    strides = for_every_axis(tf.ones(count, tf.int64) if steps is None else steps, 1)
    begin, end = for_every_axis(starts, 0), for_every_axis(ends, 0)
    return tf.strided_slice(x, begin, end, strides, begin_mask=whole, end_mask=whole)


def pad(
    x: tf.Tensor,
    pads: tf.Tensor,
    value: tf.Tensor = None,
    axes: tf.Tensor = None,
    *,
    mode: str = "constant",
) -> tf.Tensor:
    expect("mode", mode, "constant", "reflect")
    expect("axes", axes if axes is None else constant("axes", axes), None)
    pairs = tf.transpose(tf.reshape(pads, [2, x.shape.rank]))
    known = tf.get_static_value(pads)
    if known is None or (known < 0).any():  # a negative amount crops
        cuts, pairs = tf.maximum(-pairs, 0), tf.maximum(pairs, 0)
        x = tf.slice(x, cuts[:, 0], shape_of(x) - cuts[:, 0] - cuts[:, 1])
    filler = tf.zeros([], x.dtype) if value is None else tf.reshape(value, [])
    return tf.pad(x, pairs, mode, filler)


def gather(x: tf.Tensor, indices: tf.Tensor, *, axis: int = 0) -> tf.Tensor:
    axis %= x.shape.rank
    indices = _from_the_start(indices, shape_of(x)[axis])
    if axis == 0 and x.dtype.is_floating:
        # On axis 0, TensorFlow makes a sparse gradient, then warns as it makes it dense again.
        return tf.gather(x[None], indices, axis=1)[0]
    return tf.gather(x, indices, axis=axis)


def gather_elements(x: tf.Tensor, indices: tf.Tensor, *, axis: int = 0) -> tf.Tensor:
    return tf.gather_nd(x, _coordinates(x, indices, axis))


def gather_nd(x: tf.Tensor, indices: tf.Tensor, *, batch_dims: int = 0) -> tf.Tensor:
    expect("batch_dims", batch_dims, 0)
    return tf.gather_nd(x, _from_the_start(indices, shape_of(x)[: indices.shape[-1]]))


def scatter_elements(
    x: tf.Tensor, indices: tf.Tensor, updates: tf.Tensor, *, axis: int = 0, reduction: str = "none"
) -> tf.Tensor:
    expect("reduction", reduction, "none")
    return tf.tensor_scatter_nd_update(x, _coordinates(x, indices, axis), updates)


def _from_the_start(indices: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """ONNX counts a negative index from the end; TensorFlow refuses it."""
    known = tf.get_static_value(indices)
    if known is not None and (known >= 0).all():
        return indices
    return tf.where(indices < 0, indices + tf.cast(size, indices.dtype), indices)


def _coordinates(x: tf.Tensor, indices: tf.Tensor, axis: int) -> tf.Tensor:
    """Complete indices along one axis to positions in `x`, `[*indices.shape, rank]`."""
    ranges = [tf.range(size) for size in tf.unstack(shape_of(indices))]
    grid = tf.meshgrid(*ranges, indexing="ij")
    grid[axis] = tf.cast(_from_the_start(indices, shape_of(x)[axis]), tf.int64)
    return tf.stack(grid, axis=-1)


OPERATORS: dict[str, Operator] = {
    "Concat": concatenate,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "Gather": gather,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "Pad": pad,
    "Range": range_,
    "Reshape": reshape,
    "ScatterElements": scatter_elements,
    "Shape": shape,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": lambda x, repeats, /: tf.tile(x, repeats),
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
