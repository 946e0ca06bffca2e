"""Convolution and pooling in one or two dimensions.

TensorFlow's CPU kernels want channels last, so these alone leave ONNX's layout and return to it.
"""

from collections.abc import Sequence

import tensorflow as tf

from speechzoo.tensorflow.operators.common import Operator, expect

Sizes = Sequence[int]


def convolution(
    x: tf.Tensor,
    weight: tf.Tensor,
    bias: tf.Tensor = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sizes = (),
    group: int = 1,
    kernel_shape: Sizes = (),  # the weight says the same
    pads: Sizes = (),
    strides: Sizes = (),
) -> tf.Tensor:
    expect("auto_pad", auto_pad, "NOTSET")
    outputs, inputs, *kernel = weight.shape
    image = tf.ensure_shape(_to_image(x, pads, 0), [None, None, None, group * inputs])
    filters = tf.transpose(weight if len(kernel) == 2 else weight[:, :, None], [2, 3, 1, 0])
    steps, spacing = _pair(strides), _pair(dilations)
    if 1 == inputs < group == outputs and spacing == [1, 1]:
        filters = tf.transpose(filters, [0, 1, 3, 2])
        image = tf.nn.depthwise_conv2d(image, filters, [1, 1, 1, 1], "VALID")
        image = image[:, :: steps[0], :: steps[1]]  # the kernel takes only equal strides
    else:
        groups = zip(tf.split(image, group, 3), tf.split(filters, group, 3), strict=True)
        parts = [_ungrouped(part, taps, steps, spacing) for part, taps in groups]
        image = tf.concat(parts, 3)
    return _from_image(image if bias is None else image + bias, x.shape.rank)


def max_pool(
    x: tf.Tensor,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sizes = (),
    kernel_shape: Sizes,
    pads: Sizes = (),
    storage_order: int = 0,  # concerns only the second output, which is refused
    strides: Sizes = (),
) -> tf.Tensor:
    expect("auto_pad", auto_pad, "NOTSET")
    expect("ceil_mode", ceil_mode, 0)
    expect("dilations", _pair(dilations), [1, 1])
    image = _to_image(x, pads, x.dtype.min)
    image = tf.nn.max_pool2d(image, _pair(kernel_shape), _pair(strides), "VALID")
    return _from_image(image, x.shape.rank)


def _ungrouped(image: tf.Tensor, filters: tf.Tensor, steps: Sizes, spacing: Sizes) -> tf.Tensor:
    if max(spacing) == 1:
        return tf.nn.conv2d(image, filters, steps, "VALID")
    # A dilated conv2d has no gradient on the CPU. This form has, but it takes no strides.
    image = tf.nn.convolution(image, filters, padding="VALID", dilations=spacing)
    return image[:, :: steps[0], :: steps[1]]


def _pair(sizes: Sizes, default: int = 1) -> list[int]:
    """Height and width. One dimension is the width of an image that is one high."""
    return [default, default, *sizes][-2:]


def _to_image(x: tf.Tensor, pads: Sizes, filler: float) -> tf.Tensor:
    """`[B, C, W]` or `[B, C, H, W]` -> padded `[B, H, W, C]`."""
    expect("dimensions", x.shape.rank - 2, 1, 2)
    image = tf.transpose(x if x.shape.rank == 4 else x[:, :, None], [0, 2, 3, 1])
    if not any(pads):
        return image
    half = len(pads) // 2
    sides = zip(_pair(pads[:half], 0), _pair(pads[half:], 0), strict=True)
    return tf.pad(image, [(0, 0), *sides, (0, 0)], constant_values=filler)


def _from_image(image: tf.Tensor, rank: int) -> tf.Tensor:
    x = tf.transpose(image, [0, 3, 1, 2])
    return x if rank == 4 else tf.squeeze(x, 2)


OPERATORS: dict[str, Operator] = {"Conv": convolution, "MaxPool": max_pool}
