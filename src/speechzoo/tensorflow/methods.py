"""The tasks' methods as functions of tensors: one recording, or any number of texts, per call."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from speechzoo.errors import InputError
from speechzoo.tensorflow.callback import call

Function = Callable[..., Any]
Specs = Mapping[str, tf.TensorSpec]

_PATH = re.compile(rb"[^\0]{1,4096}")  # every audio file holds a zero byte, and no path does
_TIMES = dict.fromkeys(("start", "end"), tf.TensorSpec([None], tf.float64))
_STRINGS = tf.TensorSpec([None], tf.string)
_INTEGERS = tf.TensorSpec([None], tf.int64)


def _on_audio(method: Function, specs: Specs, unpack: Callable[[Any], Any]) -> Function:
    """A function of a path, a file's contents, or samples with their rate."""

    def function(audio: Any, sample_rate: Any = None, **options: Any) -> dict[str, tf.Tensor]:
        audio = tf.convert_to_tensor(os.fspath(audio) if isinstance(audio, os.PathLike) else audio)
        if audio.dtype == tf.string and audio.shape.rank not in (0, None):
            raise InputError(
                f"Give one file per call, not strings of shape {audio.shape}. In a dataset, map "
                "before you batch."
            )

        def run(audio: Any, rate: Any = None) -> Any:
            if isinstance(audio, bytes) and _PATH.fullmatch(audio):
                audio = os.fsdecode(audio)
            return unpack(method(audio, rate, **options))

        return call(run, [audio] if sample_rate is None else [audio, sample_rate], specs)

    return function


def _array(method: Function, *shape: int | None) -> Function:
    specs = {"array": tf.TensorSpec(shape, tf.float32)}
    function = _on_audio(method, specs, lambda array: {"array": array})
    return lambda *args, **kwargs: function(*args, **kwargs)["array"]


def _times(items: list[Any]) -> dict[str, list[float]]:
    return {name: [getattr(item, name) for item in items] for name in _TIMES}


def _score(model: Any) -> Function:
    return _on_audio(model.score, dict.fromkeys(model.outputs, tf.TensorSpec([])), vars)


def _transcribe(model: Any) -> Function:
    def unpack(transcript: Any) -> dict[str, Any]:
        words = [word.text for word in transcript.words]
        return {"text": transcript.text, "words": words, **_times(transcript.words)}

    specs = {"text": tf.TensorSpec([], tf.string), "words": _STRINGS, **_TIMES}
    return _on_audio(model.transcribe, specs, unpack)


def _annotate(model: Any) -> Function:
    per_word = dict.fromkeys(("text", *model.columns), _STRINGS)
    per_word |= dict.fromkeys(("sentence", "start_char", "end_char"), _INTEGERS)

    def run(texts: Any) -> dict[str, Any]:
        documents = model.annotate([_decode(text, index) for index, text in enumerate(texts)])
        rows = [(s.index, word) for d in documents for s in d.sentences for word in s.words]
        results: dict[str, Any] = {
            "conllu": [document.to_conllu() for document in documents],
            "counts": [len(document.words) for document in documents],
            "sentence": [index for index, _ in rows],
        }
        for name in per_word.keys() - results.keys():
            missing = "" if per_word[name] is _STRINGS else -1
            values = (getattr(word, name) for _, word in rows)
            results[name] = [missing if value is None else value for value in values]
        return results

    def function(text: Any) -> dict[str, Any]:
        text = tf.convert_to_tensor(text, dtype_hint=tf.string)
        if text.dtype != tf.string or text.shape.rank not in (0, 1):
            raise InputError(
                f"Give one string or a vector of strings, not {text.dtype.name} of shape "
                f"{text.shape}."
            )
        texts = tf.reshape(text, [-1])
        per_text = {"conllu": tf.string, "counts": tf.int64}
        specs = {name: tf.TensorSpec(texts.shape, dtype) for name, dtype in per_text.items()}
        results = call(run, [texts], per_word | specs)
        conllu, counts = results.pop("conllu"), results.pop("counts")
        if text.shape.rank == 0:
            return results | {"conllu": conllu[0]}
        ragged = {n: tf.RaggedTensor.from_row_lengths(v, counts) for n, v in results.items()}
        return ragged | {"conllu": conllu}

    return function


def _decode(text: bytes, index: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"Text {index + 1} is not UTF-8, at byte {error.start}. Convert it with "
            "tf.strings.unicode_transcode."
        ) from error


METHODS: dict[str, dict[str, Callable[[Any], Function]]] = {
    "nisqa": {"score": _score},
    "silero_stt": {
        "probabilities": lambda model: _array(model.probabilities, None, len(model.labels)),
        "transcribe": _transcribe,
    },
    "silero_vad": {
        "detect": lambda model: _on_audio(model.detect, _TIMES, _times),
        "probabilities": lambda model: _array(model.probabilities, None),
    },
    "stanza": {"annotate": _annotate},
    "vocos": {
        "features": lambda model: _array(model.features, model.settings["input_channels"], None),
        "resynthesize": lambda model: _array(model.resynthesize, None),
    },
}
"""By task and method: what makes the function from a loaded model."""
