"""The methods that a task offers, as functions of tensors."""

import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from speechzoo.bundle.session import Array
from speechzoo.errors import InputError
from speechzoo.tasks.offers import ArrayMethod, Method, RecordMethod, Spec, TextMethod, Values
from speechzoo.tensorflow.callback import Tensors, call

Function = Callable[..., Any]
"""Tensors in, and a tensor or a dictionary of them out. TensorFlow is untyped."""

_PATH = re.compile(rb"[^\0]{1,4096}")  # every audio file holds a zero byte, and no path does


def method_function(method: Method) -> Function:
    match method:
        case ArrayMethod():
            return _array_function(method)
        case RecordMethod():
            return _record_function(method)
        case TextMethod():
            return _text_function(method)


def _array_function(method: ArrayMethod) -> Function:
    results = {"array": Spec("float32", method.shape)}
    function = _record_function(RecordMethod(method.run, lambda array: {"array": array}, results))
    return lambda *args, **kwargs: function(*args, **kwargs)["array"]


def _record_function(method: RecordMethod[Any]) -> Function:
    """A function of one recording: a path, a file's contents, or samples with their rate."""
    specs = {name: tf.TensorSpec(spec.shape, spec.dtype) for name, spec in method.results.items()}

    def function(audio: tf.Tensor, sample_rate: tf.Tensor = None, **options: object) -> Tensors:
        audio = tf.convert_to_tensor(os.fspath(audio) if isinstance(audio, os.PathLike) else audio)
        is_file = audio.dtype == tf.string
        if is_file and audio.shape.rank not in (0, None):
            raise InputError(
                f"Give one file per call, not strings of shape {audio.shape}. In a dataset, map "
                "before you batch."
            )

        def run(audio: str | bytes | Array, rate: int | None = None) -> Values:
            if isinstance(audio, bytes) and _PATH.fullmatch(audio):
                audio = os.fsdecode(audio)
            elif isinstance(audio, np.ndarray) and options.get("channel") is None:
                _refuse_batch(audio.shape)
            return method.unpack(method.run(audio, rate, **options))

        inputs = [audio] if sample_rate is None else [audio, sample_rate]
        return call(run, inputs, specs, reads_files=is_file)

    return function


def _refuse_batch(shape: tuple[int, ...]) -> None:
    """Its clips would be taken for channels, and mixed. In TensorFlow, channels come last."""
    if len(shape) > 1 and 1 < shape[0] < shape[1]:
        raise InputError(
            "Give one clip per call, as [samples] or [samples, channels], not a batch of shape "
            "{shape}. In a dataset, map before you batch. If those are channels, choose a "
            "`channel`.",
            shape=list(shape),
            option="channel",
        )


def _text_function(method: TextMethod) -> Function:
    """A function of one string or a vector of them, for which vectors become ragged rows."""
    vectors = [name for name, spec in method.results.items() if spec.shape]

    def run(texts: Array) -> Values:
        rows = method.run([_decode(text, index) for index, text in enumerate(texts)])
        results = {name: [row[name] for row in rows] for name in method.results}
        for name in vectors:  # the callback can return only rectangular arrays
            parts = [np.asarray(part, object) for part in results[name]]
            results[name] = [item for part in parts for item in part]
            results[f"{name}.lengths"] = [len(part) for part in parts]
        return {name: np.array(values, object) for name, values in results.items()}

    def function(text: tf.Tensor) -> Tensors:
        text = tf.convert_to_tensor(text, dtype_hint=tf.string)
        if text.dtype != tf.string or text.shape.rank not in (0, 1):
            raise InputError(
                f"Give one string or a vector of strings, not {text.dtype.name} of shape "
                f"{text.shape}."
            )
        texts = tf.reshape(text, [-1])
        specs = {
            name: tf.TensorSpec(spec.shape or texts.shape, spec.dtype)
            for name, spec in method.results.items()
        }
        specs |= {f"{name}.lengths": tf.TensorSpec(texts.shape, tf.int64) for name in vectors}
        results = call(run, [texts], specs)
        for name in vectors:
            lengths = results.pop(f"{name}.lengths")
            results[name] = tf.RaggedTensor.from_row_lengths(results[name], lengths)
        if text.shape.rank == 0:
            return {name: rows[0] for name, rows in results.items()}
        return results

    return function


def _decode(text: bytes, index: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"Text {index + 1} is not UTF-8, at byte {error.start}. Convert it with "
            "tf.strings.unicode_transcode."
        ) from error
