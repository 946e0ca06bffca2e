"""What the operators share: how they refuse, and how they read constant inputs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Operator = Callable[..., Any]


class UntranslatableError(Exception):
    """A form of an operator that has no translation. The text names the attribute or input."""


def expect(name: str, value: object, *supported: object) -> None:
    if value not in supported:
        raise UntranslatableError(f"{name}={value!r}")


def constant(name: str, tensor: tf.Tensor) -> Any:
    """The Python value of an input that must be known before the graph runs."""
    value = tf.get_static_value(tensor)
    if value is None:
        raise UntranslatableError(f"{name} computed at run time")
    return value.tolist()


def shape_of(tensor: tf.Tensor) -> tf.Tensor:
    return tf.shape(tensor, tf.int64)
