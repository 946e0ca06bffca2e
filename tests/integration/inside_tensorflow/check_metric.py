"""`MeanNisqa` in Keras. These run on the oldest Keras that we support, too."""

import keras
import numpy as np
import pytest

import speechzoo
from speechzoo import InputError
from speechzoo.tensorflow import MeanNisqa
from tests.audio.builders import speech

pytestmark = pytest.mark.filterwarnings("ignore::speechzoo.SpeechZooWarning")
CLIPS = np.stack([speech()[:16000], speech()[16000:], 0.1 * speech()[8000:24000]])
X = CLIPS[:, :, None]
SAMPLES = np.arange(16000)
KNOWS_DIRECTIONS = not keras.__version__.startswith("3.10.")  # in ModelCheckpoint


def means(bundle, clips, weights=None, name="nisqa"):
    scores = speechzoo.load(bundle).score_batch(clips, 16000)
    return {
        f"{name}_{key}": pytest.approx(
            np.average([getattr(s, key) for s in scores], weights=weights), abs=1e-5
        )
        for key in vars(scores[0])
    }


def gain(factor=1.0, **options):
    initializer = keras.initializers.Constant(factor)
    return keras.layers.Dense(1, use_bias=False, kernel_initializer=initializer, **options)


def compiled(*layers, **options):
    model = keras.Sequential([keras.Input((None, 1)), *layers])
    model.compile(keras.optimizers.SGD(0.0), "mse", jit_compile=False, **options)
    return model


def scores_in(logs):
    return {name: float(value) for name, value in logs.items() if "loss" not in name}


def evaluate(model, x=X, y=X, **options):
    return scores_in(model.evaluate(x, y, verbose=0, return_dict=True, **options))


def test_in_training_and_evaluation_and_after_reloading(zoo, tmp_path):
    model = compiled(gain(), metrics=[MeanNisqa(zoo("nisqa"), 16000)])
    expected = means(zoo("nisqa"), CLIPS)

    history = model.fit(X, 0 * X, batch_size=2, epochs=2, verbose=0).history
    assert {name: history[name][1] for name in expected} == expected
    assert model.evaluate(X, X, verbose=0) == [0, *(expected[key] for key in sorted(expected))]
    model.save(tmp_path / "model.keras")
    again = keras.models.load_model(tmp_path / "model.keras")
    assert evaluate(again, X[:1], X[:1]) == means(zoo("nisqa"), CLIPS[:1])


def test_a_metric_that_the_first_release_saved_loads(zoo):
    options = {"source": str(zoo("nisqa")), "sample_rate": 16000, "revision": None, "threads": 1}
    saved = {
        "module": "speechzoo.tensorflow.metric",
        "class_name": "MeanNisqa",
        "config": {"name": "quality", "dtype": "float32", **options},
        "registered_name": "speechzoo>MeanNisqa",
    }
    metric = keras.saving.deserialize_keras_object(saved)
    assert (type(metric), metric.get_config()) == (MeanNisqa, saved["config"])
    assert scores_in(metric(None, CLIPS)) == means(zoo("nisqa"), CLIPS, name="quality")


@pytest.mark.parametrize(
    ("names", "prefixes"),
    [(("nisqa", "nisqa"), ("loud_nisqa", "soft_nisqa")), (("a", "b"), ("a", "b"))],
)
def test_each_of_two_outputs_keeps_its_scores(zoo, names, prefixes):
    audio = keras.Input((None, 1))
    model = keras.Model(audio, [gain(name="loud")(audio), gain(0.125, name="soft")(audio)])
    metrics = [[MeanNisqa(zoo("nisqa"), 16000, name=name)] for name in names]
    model.compile("sgd", ["mse", "mse"], metrics=metrics, jit_compile=False)
    loud = means(zoo("nisqa"), CLIPS, name=prefixes[0])
    assert evaluate(model, y=[X, X]) == loud | means(zoo("nisqa"), CLIPS / 8, name=prefixes[1])


@pytest.mark.parametrize("eager", [False, True])
def test_weighted_and_plain_means_are_both_logged(zoo, eager):
    plain, weighted = MeanNisqa(zoo("nisqa"), 16000), MeanNisqa(zoo("nisqa"), 16000)
    model = compiled(gain(), metrics=[plain], weighted_metrics=[weighted], run_eagerly=eager)
    weights = np.float32([1, 0, 3])
    expected = means(zoo("nisqa"), CLIPS) | means(zoo("nisqa"), CLIPS, weights, "weighted_nisqa")
    assert evaluate(model, sample_weight=weights[:, None]) == expected


def test_one_metric_in_two_places_is_refused(zoo):
    metric = MeanNisqa(zoo("nisqa"), 16000)
    with pytest.raises(InputError, match="twice"):
        evaluate(compiled(gain(), metrics=[metric], weighted_metrics=[metric]))


@pytest.mark.parametrize("key", ["nisqa_mos", "nisqa_loudness"])
def test_callbacks_keep_the_best_model(zoo, tmp_path, key):
    gains = [1.0, 2.0**-8, 2.0**-4]
    model = compiled(layer := gain(), metrics=[MeanNisqa(zoo("nisqa"), 16000)])
    modes = ["max", "auto"] if KNOWS_DIRECTIONS else ["max"]
    callbacks = [
        keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: layer.kernel.assign([[gains[epoch]]])
        ),
        keras.callbacks.EarlyStopping(f"val_{key}", patience=3, restore_best_weights=True),
        *(
            keras.callbacks.ModelCheckpoint(
                tmp_path / f"{mode}.weights.h5",
                f"val_{key}",
                save_best_only=True,
                save_weights_only=True,
                mode=mode,
            )
            for mode in modes
        ),
    ]
    data = X[:1], X[:1]
    run = model.fit(*data, validation_data=data, epochs=3, callbacks=callbacks, verbose=0)
    scores = run.history[f"val_{key}"]
    assert max(scores) > min(scores)
    best = gains[np.argmax(scores)]
    assert layer.kernel.numpy() == best
    for mode in modes:
        layer.kernel.assign([[0.0]])
        model.load_weights(tmp_path / f"{mode}.weights.h5")
        assert layer.kernel.numpy() == best


def test_weights_and_lengths(zoo):
    metric, lengths, weights = MeanNisqa(zoo("nisqa"), 16000), [16000, 7000, 5], [1, 3, 0]
    metric.update_state(None, CLIPS, weights, lengths=lengths)
    expected = means(zoo("nisqa"), [CLIPS[0], CLIPS[1, :7000]], weights[:2])
    assert scores_in(metric.result()) == expected


def test_a_weight_for_each_sample_marks_the_padding(zoo):
    weights = np.float32([SAMPLES < 9000, 3 * (SAMPLES >= 4000), 0 * SAMPLES])
    model = compiled(gain(), weighted_metrics=[MeanNisqa(zoo("nisqa"), 16000)])
    expected = means(zoo("nisqa"), [CLIPS[0, :9000], CLIPS[1, 4000:]], [1, 3])
    assert evaluate(model, sample_weight=weights) == expected


def test_a_mask_cuts_off_the_padding_and_leaves_a_clip_in_one_piece(zoo):
    clips = np.where(CLIPS == 0, 1e-4, CLIPS)
    clips[:, 6000:6100] = 0  # which Masking hides too
    padded = clips * [SAMPLES < 9000, SAMPLES >= 4000, 0 * SAMPLES]
    model = compiled(keras.layers.Masking(), gain(), metrics=[MeanNisqa(zoo("nisqa"), 16000)])
    expected = means(zoo("nisqa"), [clips[0, :9000], clips[1, 4000:]])
    assert evaluate(model, padded[:, :, None]) == expected


@pytest.mark.parametrize(
    "clips", [CLIPS[:, :500], 0 * CLIPS, np.where(SAMPLES == 99, np.nan, CLIPS)]
)
def test_it_is_nan_for_what_cannot_be_scored(zoo, clips):
    assert np.isnan(MeanNisqa(zoo("nisqa"), 16000)(None, clips)["nisqa_mos"])


@pytest.mark.parametrize(
    ("name", "rate", "arguments", "message"),
    [
        ("silero_vad", 16000, [], "needs a nisqa one"),
        ("nisqa", 22.05, [], "whole number of hertz"),
        ("nisqa", 384000, [], "at most 204,800 Hz"),
        ("nisqa", 16000, [np.zeros((1, 9, 2))], "samples, 1"),
        ("nisqa", 16000, [CLIPS.astype(np.int16)], "gives int16"),
        ("nisqa", 16000, [CLIPS, [1, 2]], r"`sample_weight` has shape \(2,\)"),
        ("nisqa", 16000, [CLIPS, np.ones((3, 100))], r"\[batch, samples\]"),
    ],
)
def test_misuse_gets_one_clear_error(zoo, name, rate, arguments, message):
    with pytest.raises(InputError, match=message):
        MeanNisqa(zoo(name), rate)(None, *arguments)
