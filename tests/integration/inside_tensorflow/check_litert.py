"""LiteRT files, as LiteRT's own runtime sees them."""

import re

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.python.schema_py_generated import BuiltinOperator
from tensorflow.lite.tools import flatbuffer_utils

import speechzoo
from speechzoo.tensorflow import save_tflite
from speechzoo.tensorflow.operators import OPERATORS
from tests.audio.builders import speech
from tests.integration.inside_tensorflow.recordings import expected_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*digital silence")


def run(path, *inputs):
    """By position, as a phone's shortest program does."""
    interpreter = Interpreter(model_path=str(path))
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    ports = interpreter.get_output_details()
    return {port["name"]: interpreter.get_tensor(port["index"]) for port in ports}


@pytest.mark.parametrize(("name", "rate"), [("nisqa", 48000), ("nisqa_tts", 16000)])
def test_nisqa_gives_the_originals_scores_from_builtins(zoo, tmp_path, capfd, name, rate):
    clips = expected_scores(zoo, name)
    _, samples, rate, expected = min(clips, key=lambda c: (c[2] != rate, abs(len(c[1]) - 3 * rate)))
    path = tmp_path / "nisqa.tflite"
    written = save_tflite(zoo(name), path, seconds=len(samples) / rate, sample_rate=rate)
    assert (written.samples, written.sample_rate) == (len(samples), rate)
    np.testing.assert_allclose(run(path, samples[None])["scores"][0], expected, rtol=0, atol=1e-3)

    model = flatbuffer_utils.read_model(str(path))
    assert BuiltinOperator.CUSTOM not in {code.builtinCode for code in model.operatorCodes}
    assert "unaligned" not in capfd.readouterr().err
    metadata = {item.name: model.buffers[item.buffer].data.tobytes() for item in model.metadata}
    assert metadata[b"LICENSE"] == (zoo(name) / "LICENSE").read_bytes()


@pytest.mark.parametrize(("rate", "seconds"), [(16000, None), (8000, 0.32)])
def test_the_vad_carries_its_state_through_a_stream(zoo, tmp_path, rate, seconds):
    path, audio = tmp_path / "vad.tflite", speech(rate, 1.92)
    written = save_tflite(zoo("silero_vad"), path, seconds=seconds, sample_rate=rate)
    step = Interpreter(model_path=str(path)).get_signature_runner()
    start = state = np.zeros(step.get_input_details()["state"]["shape"], np.float32)
    chunks, probabilities = audio.reshape(-1, 1, written.samples), []
    for chunk in chunks:
        outputs = step(waveform=chunk, state=state)
        state = outputs["next_state"]
        probabilities.extend(outputs["probabilities"][0])
    expected = speechzoo.load(zoo("silero_vad")).probabilities(audio, rate)
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-3)
    assert list(run(path, chunks[0], start)) == ["probabilities", "next_state"]


@pytest.mark.parametrize(
    ("operator", "error", "message"),
    [
        (lambda x: 0.99 * tf.sigmoid(x), speechzoo.VerificationError, r"on .*limit 0.001"),
        (
            lambda x: tf.raw_ops.BesselI0e(x=x),
            speechzoo.ExportError,
            "no builtin operator for BesselI0e",
        ),
    ],
)
def test_a_failure_loses_nothing(zoo, tmp_path, monkeypatch, operator, error, message):
    (path := tmp_path / "vad.tflite").write_bytes(b"earlier")
    monkeypatch.setitem(OPERATORS, "Sigmoid", operator)
    with pytest.raises(error, match=message):
        save_tflite(zoo("silero_vad"), path, overwrite=True)
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_is_replaced_only_on_request(zoo, tmp_path):
    (path := tmp_path / "vad.tflite").touch()
    with pytest.raises(speechzoo.UsageError, match="overwrite"):
        save_tflite(zoo("silero_vad"), path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *(("nisqa", {"seconds": s}, "from 0.14 to 300") for s in (0.1, -1, 301, np.nan, np.inf)),
        ("nisqa", {"sample_rate": 16}, "hertz"),
        ("nisqa", {"sample_rate": 384000}, "at most 204,800"),
        ("silero_vad", {"seconds": 3600}, "in chunks"),
        ("silero_vad", {"sample_rate": 44100}, "16000 or 8000"),
    ],
)
def test_a_size_that_the_model_cannot_take_is_refused(zoo, tmp_path, name, options, message):
    with pytest.raises(speechzoo.UsageError, match=message):
        save_tflite(zoo(name), tmp_path / "model.tflite", **options)


@pytest.mark.parametrize("name", ["silero_stt", "stanza", "vocos", "wav2vec2"])
def test_other_families_are_refused_by_name(zoo, tmp_path, name):
    with pytest.raises(speechzoo.ExportError, match=f"A {name} bundle has no LiteRT form"):
        save_tflite(zoo(name), tmp_path / "model.tflite")
    assert not list(tmp_path.iterdir())


def test_the_command(cli, zoo, tmp_path):
    result = cli(
        "tflite", zoo("silero_vad"), "-o", "né 日本/vad.tflite", "--seconds", 1, cwd=tmp_path
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert re.search(r"inside a frame.*--seconds.*1\.024", result.stderr)
    assert re.search(
        r"checked probabilities .*\(limit 0.001\)\nwrote né .* 16,000 samples", result.stderr
    )
    assert (tmp_path / "né 日本" / "vad.tflite").is_file()
