"""Element-wise operators, reductions, matrix products and normalisation."""

import functools
from collections.abc import Callable

import tensorflow as tf
from onnx import TensorProto, helper

from speechzoo.tensorflow.operators.common import Operator, constant, expect


def _unary(function: Callable[[tf.Tensor], tf.Tensor]) -> Operator:
    return lambda x, /: function(x)


def _variadic(function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> Operator:
    return lambda *inputs: functools.reduce(function, inputs)


def _reduction(function: Callable[..., tf.Tensor]) -> Operator:
    def reduce(
        x: tf.Tensor, axes: tf.Tensor = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> tf.Tensor:
        chosen = [] if axes is None else constant("axes", axes)
        if not chosen and noop_with_empty_axes:
            return x
        return function(x, chosen or None, keepdims=bool(keepdims))

    return reduce


def cast(x: tf.Tensor, *, to: int) -> tf.Tensor:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    expect("to", dtype.name, "bool", "int32", "int64", "float16", "float32", "float64")
    return tf.cast(x, dtype)


def clip(x: tf.Tensor, low: tf.Tensor = None, high: tf.Tensor = None) -> tf.Tensor:
    x = x if low is None else tf.maximum(x, low)
    return x if high is None else tf.minimum(x, high)


def divide(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return tf.truncatediv(x, y) if x.dtype.is_integer else tf.realdiv(x, y)


def modulo(x: tf.Tensor, y: tf.Tensor, *, fmod: int = 0) -> tf.Tensor:
    if x.dtype == tf.float16:  # for which the CPU has no kernel
        return tf.cast(modulo(tf.cast(x, tf.float32), tf.cast(y, tf.float32), fmod=fmod), x.dtype)
    return tf.truncatemod(x, y) if fmod else tf.math.floormod(x, y)


def power(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The result has the base's type, which may be too narrow to hold the exponent."""
    if x.dtype.is_floating:
        wide = tf.float32 if x.dtype == tf.float16 else x.dtype
        return tf.cast(tf.pow(tf.cast(x, wide), tf.cast(y, wide)), x.dtype)
    truncated = tf.cast(tf.pow(tf.cast(x, tf.float64), tf.cast(y, tf.float64)), x.dtype)
    if y.dtype.is_floating:
        return truncated
    exponent = tf.cast(y, x.dtype)  # TensorFlow's exact integer power fails on a negative one
    return tf.where(exponent < 0, truncated, tf.pow(x, tf.maximum(exponent, 0)))


def square_root(x: tf.Tensor) -> tf.Tensor:
    """With a gradient of 0 at 0: one silent frame's magnitudes would make every gradient NaN."""
    zero, ones = tf.equal(x, 0), tf.ones([], x.dtype)
    return tf.where(zero, x * 0, tf.sqrt(tf.where(zero, ones, x)))


def leaky_relu(x: tf.Tensor, *, alpha: float = 0.01) -> tf.Tensor:
    return tf.nn.leaky_relu(x, alpha)


def parametric_relu(x: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
    return tf.where(x < 0, slope * x, x)


def log_softmax(x: tf.Tensor, *, axis: int = -1) -> tf.Tensor:
    """The sum is taken less 1, which keeps the small values that TensorFlow's own rounds to 0."""
    wide = tf.cast(x, tf.float32) if x.dtype == tf.float16 else x
    shifted = wide - tf.stop_gradient(tf.reduce_max(wide, axis, keepdims=True))
    is_peak = tf.equal(shifted, 0)
    terms = tf.where(is_peak, tf.math.expm1(shifted), tf.exp(shifted))  # each peak lacks its 1
    peaks = tf.reduce_sum(tf.cast(is_peak, wide.dtype), axis, keepdims=True)
    total_less_one = tf.reduce_sum(terms, axis, keepdims=True) + (peaks - 1)
    return tf.cast(shifted - tf.math.log1p(total_less_one), x.dtype)


def softmax(x: tf.Tensor, *, axis: int = -1) -> tf.Tensor:
    return tf.nn.softmax(x, axis)


def matrix_product(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    if b.shape.rank == 1:
        return matrix_product(a, b[:, None])[..., 0]
    if a.shape.rank == 1:
        return tf.matmul(a[None], b)[..., 0, :]
    return tf.matmul(a, b)


def gemm(
    a: tf.Tensor,
    b: tf.Tensor,
    bias: tf.Tensor = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> tf.Tensor:
    product = tf.matmul(a, b, transpose_a=bool(transA), transpose_b=bool(transB))
    if alpha != 1:
        product *= alpha
    if bias is None:
        return product
    if bias.shape.rank == 2 and bias.shape[0] == 1:
        bias = bias[0]  # TensorFlow may fuse the sum into a kernel that takes only a vector.
    return product + (bias if beta == 1 else beta * bias)


def layer_normalization(
    x: tf.Tensor,
    scale: tf.Tensor,
    bias: tf.Tensor = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[tf.Tensor]:
    """The result, the mean and the inverse deviation. The statistics are taken in float32."""
    expect("stash_type", stash_type, TensorProto.FLOAT)
    axes = range(axis % x.shape.rank, x.shape.rank)
    standard, mean, inverse = _standardise(x, axes, epsilon)
    scaled = standard * scale
    return [scaled if bias is None else scaled + bias, mean, inverse]


def instance_normalization(
    x: tf.Tensor, scale: tf.Tensor, bias: tf.Tensor, *, epsilon: float = 1e-5
) -> tf.Tensor:
    standard, _, _ = _standardise(x, range(2, x.shape.rank), epsilon)
    return standard * _per_channel(scale, x) + _per_channel(bias, x)


def batch_normalization(
    x: tf.Tensor,
    *per_channel: tf.Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,  # concerns only training
    training_mode: int = 0,
) -> tf.Tensor:
    expect("training_mode", training_mode, 0)
    scale, bias, mean, variance = (_per_channel(vector, x) for vector in per_channel)
    return (x - mean) * (scale / tf.sqrt(variance + epsilon)) + bias


def _standardise(x: tf.Tensor, axes: range, epsilon: float) -> list[tf.Tensor]:
    """In float16, the square of a deviation above 256 would overflow."""
    wide = tf.cast(x, tf.float32)
    mean = tf.reduce_mean(wide, list(axes), keepdims=True)
    centred = wide - mean
    variance = tf.reduce_mean(tf.square(centred), list(axes), keepdims=True)
    deviation = tf.sqrt(variance + epsilon)
    return [tf.cast(centred / deviation, x.dtype), mean, 1 / deviation]


def _per_channel(vector: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(vector, [-1] + [1] * (x.shape.rank - 2))


OPERATORS: dict[str, Operator] = {
    "Abs": _unary(tf.abs),
    "Add": _variadic(tf.add),
    "And": _variadic(tf.logical_and),
    "BatchNormalization": batch_normalization,
    "Cast": cast,
    "Clip": clip,
    "Cos": _unary(tf.cos),
    "Div": divide,
    "Equal": _variadic(tf.equal),
    "Erf": _unary(tf.math.erf),
    "Exp": _unary(tf.exp),
    "Floor": _unary(tf.floor),
    "Gemm": gemm,
    "Greater": _variadic(tf.greater),
    "GreaterOrEqual": _variadic(tf.greater_equal),
    "Identity": _unary(tf.identity),
    "InstanceNormalization": instance_normalization,
    "LayerNormalization": layer_normalization,
    "LeakyRelu": leaky_relu,
    "Less": _variadic(tf.less),
    "LessOrEqual": _variadic(tf.less_equal),
    "Log": _unary(tf.math.log),
    "LogSoftmax": log_softmax,
    "MatMul": matrix_product,
    "Max": _variadic(tf.maximum),
    "Min": _variadic(tf.minimum),
    "Mod": modulo,
    "Mul": _variadic(tf.multiply),
    "Neg": _unary(tf.negative),
    "Not": _unary(tf.logical_not),
    "Or": _variadic(tf.logical_or),
    "PRelu": parametric_relu,
    "Pow": power,
    "Reciprocal": _unary(tf.math.reciprocal),
    "ReduceMax": _reduction(tf.reduce_max),
    "ReduceMean": _reduction(tf.reduce_mean),
    "ReduceMin": _reduction(tf.reduce_min),
    "ReduceSum": _reduction(tf.reduce_sum),
    "Relu": _unary(tf.nn.relu),
    "Sigmoid": _unary(tf.sigmoid),
    "Sin": _unary(tf.sin),
    "Softmax": softmax,
    "Sqrt": square_root,
    "Sub": _variadic(tf.subtract),
    "Tanh": _unary(tf.tanh),
    "Where": lambda condition, x, y, /: tf.where(condition, x, y),
}
