"""`MeanQuality`, `QualityLoss` and LiteRT files, on the quality models that are not NISQA."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import speechzoo
from speechzoo import InputError
from speechzoo.tensorflow import MeanQuality, QualityLoss, save_tflite
from tests.audio.builders import speech

pytestmark = pytest.mark.parametrize("name", ["dnsmos", "distill_mos"])
RATE = 16000
CLIP = speech(seconds=2.5) + np.random.default_rng(0).normal(0, 0.01, 40000).astype(np.float32)


def test_the_metric_resamples_as_the_model_does_and_can_be_saved(zoo, name):
    saved = keras.saving.serialize_keras_object(MeanQuality(zoo(name), 22050))
    logs = keras.saving.deserialize_keras_object(saved)(None, CLIP[None])
    scores = vars(speechzoo.load(zoo(name)).score(CLIP, 22050))
    expected = {f"{name}_{score}": value for score, value in scores.items()}
    assert {key: float(value) for key, value in logs.items()} == pytest.approx(expected, abs=1e-5)


def test_a_step_down_the_losss_gradient_raises_the_score(zoo, name):
    model, loss = speechzoo.load(zoo(name)), QualityLoss(zoo(name), RATE)
    clips = tf.constant([CLIP, 0 * CLIP])
    with tf.GradientTape() as tape:
        tape.watch(clips)
        losses = loss.call(None, clips)
    gradient, on_silence = tf.convert_to_tensor(tape.gradient(losses, clips)).numpy()
    assert float(losses[0]) == pytest.approx(5 - model.score(CLIP, RATE).mos, abs=1e-4)
    assert np.isfinite(on_silence).all()

    step = 0.0005 * gradient / np.square(gradient).sum()
    better, worse = model.score_batch([CLIP - step, CLIP + step], RATE)
    assert better.mos - worse.mos == pytest.approx(0.001, rel=0.2)


def test_the_loss_takes_only_the_graphs_rate(zoo, name):
    with pytest.raises(InputError, match="takes audio at 16000 Hz"):
        QualityLoss(zoo(name), 22050)


def test_a_litert_file_gives_the_bundles_scores(zoo, name, tmp_path):
    written = save_tflite(zoo(name), tmp_path / "model.tflite", seconds=5)
    assert (written.samples, written.sample_rate) == (5 * RATE, RATE)
    assert [deviation.passed for deviation in written.deviations] == [True]
