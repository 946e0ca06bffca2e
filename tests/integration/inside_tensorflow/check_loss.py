"""`NisqaLoss`: its value, its gradient, and a Keras model that is trained and saved with it."""

import re
import runpy
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import speechzoo
from speechzoo import InputError
from speechzoo.tensorflow import NisqaLoss
from tests.audio.builders import speech
from tests.integration.bundles import released
from tests.integration.environments import ROOT

RATE = 16000
CLEAN = speech()[:RATE]
NOISY = CLEAN + np.random.default_rng(0).normal(0, 0.02, RATE).astype(np.float32)
SAMPLES = np.arange(RATE)


@pytest.fixture(scope="module")
def loss(zoo):
    return NisqaLoss(zoo("nisqa"), RATE)


@pytest.fixture(scope="module")
def score(zoo):
    nisqa = speechzoo.load(zoo("nisqa"))
    return lambda clip: nisqa.score(clip, RATE)


def value_and_gradient(loss, clips, weights=None):
    clips = tf.constant(np.float32(clips))
    with tf.GradientTape() as tape:
        tape.watch(clips)
        value = loss(None, clips, weights)
    return float(value), tf.convert_to_tensor(tape.gradient(value, clips)).numpy()


def test_it_is_five_minus_the_score(loss, score):
    expected = [5 - score(CLEAN).mos, 5 - score(NOISY).mos]
    clips = np.stack([CLEAN, NOISY])
    np.testing.assert_allclose(loss.call(None, clips), expected, rtol=0, atol=1e-4)
    assert float(loss(clips, clips[:, :, None])) == pytest.approx(np.mean(expected), abs=1e-4)


def test_a_step_down_its_gradient_raises_the_score(loss, score):
    _, [gradient] = value_and_gradient(loss, [NOISY])
    step = 0.001 * gradient / np.square(gradient).sum()
    assert score(NOISY - step).mos - score(NOISY + step).mos == pytest.approx(0.002, rel=0.1)


def test_the_gradient_is_finite_on_silence_and_near_it(loss):
    dropout = np.where(abs(SAMPLES - 6000) < 2000, 0, CLEAN)
    clips = [0 * CLEAN, dropout, *(level * CLEAN for level in (1e-8, 1e-20, 1e-40)), 0 * CLEAN + 1]
    value, gradient = value_and_gradient(loss, clips)
    assert np.isfinite(value) and np.isfinite(gradient).all()
    assert gradient[1].any()


def test_padding_changes_neither_the_value_nor_the_gradient(loss, score):
    weights = np.float32([SAMPLES < 9000, 2 * (SAMPLES >= 4000), 0 * SAMPLES])
    value, gradient = value_and_gradient(loss, np.where(weights, NOISY, 0.5), weights)
    total = 5 - score(NOISY[:9000]).mos + 2 * (5 - score(NOISY[4000:]).mos)
    assert value == pytest.approx(total / 3, abs=1e-4)
    assert np.isfinite(gradient).all() and gradient[0].any() and gradient[1].any()
    assert not gradient[weights == 0].any()


def test_training_after_reloading(zoo, score, tmp_path):
    gain = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    model = keras.Sequential([keras.Input((None, 1)), keras.layers.Masking(), gain])
    loss = NisqaLoss(zoo("nisqa"), RATE, score="noisiness", reduction="sum")
    model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=False)
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "model.keras")

    again = keras.models.load_model(tmp_path / "model.keras")
    assert again.loss.get_config() == loss.get_config()
    x = np.float32([NOISY, NOISY * (SAMPLES < 9000)])[:, :, None]
    losses = again.fit(x, x, epochs=3, verbose=0).history["loss"]
    expected = 10 - score(NOISY).noisiness - score(NOISY[:9000]).noisiness
    assert losses[0] == pytest.approx(expected, abs=2e-4)
    assert losses[2] < losses[0]


def test_misuse_gets_one_clear_error(zoo, loss):
    with pytest.raises(InputError, match="needs a nisqa one"):
        NisqaLoss(zoo("silero_vad"), RATE)
    with pytest.raises(InputError, match="whole number of hertz"):
        NisqaLoss(zoo("nisqa"), 16)
    with pytest.raises(InputError, match="one of mos, noisiness"):
        NisqaLoss(zoo("nisqa"), RATE, score="MOS")
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least 2,240 samples"):
        loss(None, CLEAN[None, :2239])
    assert np.isfinite(loss(None, CLEAN[None, :2240]))


def test_the_example_trains_a_denoiser_whose_score_rises(zoo, monkeypatch, capsys):
    script = ROOT / "examples" / "tensorflow" / "train_denoiser.py"
    monkeypatch.setattr(sys, "argv", [str(script), "--model", str(zoo("nisqa")), "--steps", "30"])
    runpy.run_path(str(script), run_name="__main__")
    before, after = map(float, re.findall(r"MOS (-?\d+\.\d+)", capsys.readouterr().out))
    assert after > before + 0.5 if released() else after != before
