"""SavedModels and native modules: their answers, their gradients, and the command."""

import functools
import json
import re
import shutil
import sys

import numpy as np
import pytest
import tensorflow as tf

import speechzoo
from speechzoo.bundle.folder import Bundle
from speechzoo.tensorflow import as_module, save
from speechzoo.tensorflow.operators import OPERATORS
from tests.audio.builders import encoded, speech
from tests.integration.bundles import RECIPES
from tests.integration.environments import ROOT, run
from tests.integration.inside_tensorflow.recordings import CHECKPOINTS, expected_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*digital silence")
AUDIO = [name for name in RECIPES if not name.startswith(("stanza", "whisper"))]

ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "speechzoo"]))  # no importing them
import numpy as np, tensorflow as tf

results = {}
for folder, clips in json.load(sys.stdin).items():
    model = tf.saved_model.load(folder)
    results[folder] = []
    for path, rate in clips:
        waveform = tf.constant(np.load(path)[None])
        outputs = model.signatures["serving_default"](
            waveform=waveform,
            lengths=tf.shape(waveform, tf.int64)[1:],
            sample_rate=tf.constant(rate, tf.int64),
        )
        results[folder].append(outputs["scores"][0].numpy().tolist())
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def saved(zoo, tmp_path_factory):
    @functools.cache
    def folder(name):
        target = tmp_path_factory.mktemp("saved") / name
        deviations = save(zoo(name), target)
        assert deviations and all(deviation.passed for deviation in deviations)
        return target

    return folder


@pytest.mark.filterwarnings("error:No stored output covers")
@pytest.mark.parametrize("name", AUDIO)
def test_a_savedmodel_matches_its_bundle_and_keeps_its_names(zoo, saved, name):
    graphs = Bundle.open(zoo(name)).manifest.graphs
    signatures = dict(tf.saved_model.load(saved(name)).signatures)
    signatures["model"] = signatures.pop("serving_default")
    assert signatures.keys() == graphs.keys()

    def describe(specs):
        return {name: (spec.dtype.name, spec.shape.as_list()) for name, spec in specs.items()}

    def declared(ports):
        return {
            p.name: (p.dtype, [a if isinstance(a, int) else None for a in p.axes]) for p in ports
        }

    for graph, function in signatures.items():
        assert describe(function.structured_input_signature[1]) == declared(graphs[graph].inputs)
        assert describe(function.structured_outputs) == declared(graphs[graph].outputs)
    licence = (saved(name) / "assets.extra" / "LICENSE").read_bytes()
    assert licence == (zoo(name) / "LICENSE").read_bytes()


def test_tensorflow_alone_gives_the_originals_scores_in_a_fresh_process(zoo, saved, tmp_path):
    jobs, expected = {}, {}
    for name in CHECKPOINTS:
        folder, clips = str(saved(name)), expected_scores(zoo, name)
        jobs[folder], expected[folder] = [], [clip[3] for clip in clips]
        for index, (_, samples, rate, _) in enumerate(clips):
            np.save(path := str(tmp_path / f"{name}-{index}.npy"), samples)
            jobs[folder].append([path, rate])
    results = json.loads(run(sys.executable, "-c", ALONE, input=json.dumps(jobs)).stdout)
    for folder, scores in expected.items():
        np.testing.assert_allclose(results[folder], scores, rtol=0, atol=1e-4)


def test_a_module_runs_each_graph_by_position_or_by_name(zoo, saved):
    audio = speech(24000, 1)
    expected = speechzoo.load(zoo("vocos")).resynthesize(audio, 24000)
    for module in as_module(zoo("vocos")), tf.saved_model.load(saved("vocos")):
        mel = module.graphs["features"](audio[None], [len(audio)])
        result = module(features=mel["features"], lengths=mel["feature_lengths"])["waveform"][0]
        assert np.square(result - expected).sum() < 1e-7 * np.square(expected).sum()
        assert not getattr(module, "trainable_variables", ())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["nisqa", "nisqa_tts", "nisqa_plain"])
def test_nisqas_gradient_is_finite_and_is_the_slope_of_the_score(zoo, saved, name):
    nisqa, rate = tf.saved_model.load(saved(name)), 16000
    noisy = speech(rate, 1) + np.random.default_rng(0).normal(0, 0.02, rate).astype(np.float32)
    with_dropout = np.where(abs(np.arange(rate) - 6000) < 2000, 0, speech(rate, 1))
    batch = tf.constant(np.stack([noisy, with_dropout, noisy, 0 * noisy]))
    with tf.GradientTape() as tape:
        tape.watch(batch)
        mos = nisqa(batch, [rate, rate, 9000, rate], rate)["scores"][:, 0]
    gradient = tape.gradient(mos, batch).numpy()

    assert np.isfinite(gradient).all()
    assert gradient[1].any() and gradient[2, :9000].any()
    assert not gradient[2, 9000:].any(), "padding must not matter"
    # A step that should add 0.002 to the score, judged by onnxruntime.
    step = 0.001 * gradient[0] / np.square(gradient[0]).sum()
    up, down = speechzoo.load(zoo(name)).score_batch([noisy + step, noisy - step], rate)
    assert up.mos - down.mos == pytest.approx(0.002, rel=0.1)


def test_a_wrong_translation_fails_the_check_and_loses_nothing(zoo, saved, tmp_path, monkeypatch):
    target = shutil.copytree(saved("silero_vad"), tmp_path / "vad")
    before = (target / "saved_model.pb").read_bytes()
    monkeypatch.setitem(OPERATORS, "Sigmoid", lambda x: 0.999 * tf.sigmoid(x))
    with pytest.raises(speechzoo.VerificationError, match=r"probabilities on .*limit"):
        save(zoo("silero_vad"), target, overwrite=True)
    assert (target / "saved_model.pb").read_bytes() == before
    assert list(tmp_path.iterdir()) == [target]


def test_only_a_savedmodel_is_replaced_and_only_on_request(zoo, saved, tmp_path):
    target = shutil.copytree(saved("vocos"), tmp_path / "model")
    with pytest.raises(speechzoo.UsageError, match="`overwrite`"):
        save(zoo("silero_vad"), target)
    save(zoo("silero_vad"), target, overwrite=True)
    assert set(tf.saved_model.load(target).signatures) == {"serving_default", "model_8k"}

    (notes := target / "notes.txt").write_text("mine")
    for place in target, notes, tmp_path, zoo("silero_vad"):
        with pytest.raises(speechzoo.UsageError, match="new folder"):
            save(zoo("silero_vad"), place, overwrite=True)
    assert notes.read_text() == "mine"


def test_an_int8_bundle_is_refused_by_name(zoo, tmp_path):
    folder = shutil.copytree(zoo("wav2vec2"), tmp_path / "int8")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"precision": "int8"}))
    with pytest.raises(speechzoo.ExportError, match=r"an int8 bundle.*fp32.*as_function"):
        as_module(folder)


def test_the_command(cli, zoo, tmp_path):
    result = cli("savedmodel", zoo("silero_vad"), "-o", "né 日本/vad", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert re.fullmatch(r"(checked .*\(limit .*\)\n)+wrote né 日本/vad\n", result.stderr)
    assert (tmp_path / "né 日本" / "vad" / "saved_model.pb").is_file()


def test_the_command_sends_stanza_to_the_wrapper(cli, zoo, tmp_path):
    result = cli("savedmodel", zoo("stanza"), "-o", tmp_path / "out")
    assert result.returncode == 1
    assert re.fullmatch(r"error: A stanza bundle .*as_function.*\n", result.stderr)
    assert not list(tmp_path.iterdir())


def test_the_example_filters_a_dataset(zoo, tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "b.flac"]
    paths[0].write_bytes(encoded(speech(), 16000))
    paths[1].write_bytes(encoded(speech(8000), 8000, "FLAC"))
    mos = {str(path): speechzoo.load(zoo("nisqa")).score(path).mos for path in paths}
    script = ROOT / "examples" / "tensorflow" / "score_dataset.py"
    options = ["--model", zoo("nisqa"), "--least", sum(mos.values()) / 2]
    best = max(mos, key=mos.get)
    result = run(sys.executable, script, *options, *paths, env={"PYTHONPATH": str(ROOT / "src")})
    printed, name = result.stdout.rstrip().split("\t")
    assert (float(printed), name) == (pytest.approx(mos[best], abs=1e-4), best)
