"""Operators that make, reshape, cut and pick from tensors without computing on their values."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from speechzoo.bundle.session import Array
from speechzoo.tensorflow.operators.common import (
    Operator,
    UntranslatableError,
    constant,
    expect,
    shape_of,
)

_FAR = 2**31 - 1  # past any end; LiteRT keeps the bounds of a slice in 32 bits


def shape(x: tf.Tensor, *, start: int = 0, end: int | None = None) -> tf.Tensor | Array:
    """A constant if the sizes are known, so that all which follows from them is one too."""
    sizes = x.shape.as_list()[start:end]
    return shape_of(x)[start:end] if None in sizes else np.array(sizes, np.int64)


def constant_of_shape(sizes: tf.Tensor, *, value: Array | None = None) -> tf.Tensor:
    return tf.fill(sizes, np.float32(0) if value is None else value.reshape(()))


def range_(start: tf.Tensor, limit: tf.Tensor, delta: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own range counts in the inputs' precision, and fails on an empty one."""
    steps = tf.cast(limit - start, tf.float64) / tf.cast(delta, tf.float64)
    count = tf.maximum(tf.cast(tf.math.ceil(steps), tf.int64), 0)
    return start + tf.cast(tf.range(count), start.dtype) * delta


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
        raise UntranslatableError("no axes")
    return tf.squeeze(x, None if axes is None else constant("axes", axes))


def unsqueeze(x: tf.Tensor, axes: tf.Tensor) -> tf.Tensor:
    chosen = np.ravel(constant("axes", axes))
    for axis in sorted(chosen % (x.shape.rank + len(chosen))):
        x = tf.expand_dims(x, int(axis))
    return x


def transpose(x: tf.Tensor, *, perm: Sequence[int] | None = None) -> tf.Tensor:
    # In 64 bits, because LiteRT's converter fails if this order is the very constant that a
    # convolution inside a loop uses ("operand does not dominate this use").
    return tf.transpose(x, None if perm is None else tf.constant(perm, tf.int64))


def concatenate(*inputs: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.concat(inputs, axis)


def split(
    x: tf.Tensor, sizes: tf.Tensor = None, *, axis: int = 0, num_outputs: int = 0
) -> list[tf.Tensor]:
    if sizes is None:  # equal parts, but for a shorter last one
        total = shape_of(x)[axis] if x.shape[axis] is None else x.shape[axis]
        part = (total + num_outputs - 1) // num_outputs
        sizes = tf.convert_to_tensor(
            [part] * (num_outputs - 1) + [total - part * (num_outputs - 1)]
        )
    known = tf.get_static_value(sizes)  # as plain numbers they are 32 bits, which LiteRT needs
    return list(tf.split(x, sizes if known is None else known.tolist(), axis, num=sizes.shape[0]))


def slice_(
    x: tf.Tensor,
    starts: tf.Tensor,
    ends: tf.Tensor,
    axes: tf.Tensor = None,
    steps: tf.Tensor = None,
) -> tf.Tensor:
    rank, count = x.shape.rank, starts.shape[0]
    chosen = range(count) if axes is None else [axis % rank for axis in constant("axes", axes)]
    strides = [1] * count if steps is None else _items(steps)
    begin, end, stride = [0] * rank, [0] * rank, [1] * rank
    for axis, first, last, step in zip(chosen, _items(starts), _items(ends), strides, strict=True):
        if not (isinstance(step, int) and step > 0):
            first = _not_before_the_first(first, x, axis)
        begin[axis], end[axis], stride[axis] = first, last, step
    bounds = (tf.convert_to_tensor(values, tf.int64) for values in (begin, end, stride))
    whole = sum(1 << axis for axis in range(rank) if axis not in chosen)
    return tf.strided_slice(x, *bounds, begin_mask=whole, end_mask=whole)


def _items(bounds: tf.Tensor) -> list[int | tf.Tensor]:
    """Numbers where they are known, which lets TensorFlow infer the shape of the slice."""
    known = tf.get_static_value(bounds)
    if known is None:
        return list(tf.unstack(tf.cast(bounds, tf.int64)))
    return [max(-_FAR, min(bound, _FAR)) for bound in known.tolist()]


def _not_before_the_first(start: int | tf.Tensor, x: tf.Tensor, axis: int) -> int | tf.Tensor:
    """Going backwards from before it, ONNX takes the first item and TensorFlow takes none."""
    if isinstance(start, int) and start >= -1:
        return start
    if isinstance(start, int) and x.shape[axis] is not None:
        return max(start, -x.shape[axis])
    return tf.maximum(tf.cast(start, tf.int64), -shape_of(x)[axis])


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
    filler = tf.zeros([], x.dtype) if value is None else tf.reshape(value, [])
    known = tf.get_static_value(pads)
    if known is not None and (known >= 0).all():
        return tf.pad(x, pairs, mode, filler)
    cuts, pairs = tf.maximum(-pairs, 0), tf.maximum(pairs, 0)  # a negative amount crops
    if mode == "reflect":  # mirrors what is left
        return tf.pad(_crop(x, cuts), pairs, mode)
    return _crop(tf.pad(x, pairs, mode, filler), cuts)  # a cut may reach into the padding


def _crop(x: tf.Tensor, cuts: tf.Tensor) -> tf.Tensor:
    return tf.slice(x, cuts[:, 0], shape_of(x) - cuts[:, 0] - cuts[:, 1])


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
    return tf.gather_nd(x, _positions(x, indices))


def scatter_nd(
    x: tf.Tensor, indices: tf.Tensor, updates: tf.Tensor, *, reduction: str = "none"
) -> tf.Tensor:
    expect("reduction", reduction, "none")
    return tf.tensor_scatter_nd_update(x, _positions(x, indices), updates)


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


def _positions(x: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Indices whose last axis addresses the leading axes of `x`, counted from the start."""
    if indices.shape[-1] is None:  # the rank of what they address would depend on the data
        raise UntranslatableError("a dynamic last axis of its indices")
    return _from_the_start(indices, shape_of(x)[: indices.shape[-1]])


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
    "ScatterND": scatter_nd,
    "Shape": shape,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": lambda x, repeats, /: tf.tile(x, repeats),
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
