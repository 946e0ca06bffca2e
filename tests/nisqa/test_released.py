"""The released weights, on recorded speech."""

import csv
import sys

import numpy as np
import pytest
import soundfile
import torch

import speechzoo
from speechzoo.audio import read_audio
from speechzoo_conversion.nisqa import converter
from speechzoo_conversion.nisqa.reference import Reference
from speechzoo_conversion.sources import Sources
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.evidence import gather
from speechzoo_pipeline.recipes import compose_jobs

pytestmark = pytest.mark.slow

RECIPES = {"nisqa": "nisqa.tar", "nisqa_mos": "nisqa_mos_only.tar", "nisqa_tts": "nisqa_tts.tar"}
COLUMNS = {
    "mos": "mos",
    "noi": "noisiness",
    "dis": "discontinuity",
    "col": "coloration",
    "loud": "loudness",
}


def read(checkpoints, recipe):
    return converter.convert(Sources("nisqa", checkpoint=checkpoints / "nisqa" / RECIPES[recipe]))


@pytest.fixture
def exported(export, checkpoints):
    return lambda recipe: speechzoo.load(export(f"model={recipe}"), threads=1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_expected_score(exported, test_data, recipe):
    with (test_data / "speech" / "expected.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["checkpoint"] == RECIPES[recipe]]
    assert len(rows) == 33
    model = exported(recipe)
    for row in rows:
        path = test_data / "speech" / row["file"]
        is_silent = row["file"] == "edge_silence_16k.wav"
        scores = model.predict([read_audio(path)])[0] if is_silent else model.score(path)
        for column, field in COLUMNS.items():
            expected = pytest.approx(float(row[column]), abs=1e-4) if row[column] else None
            assert getattr(scores, field) == expected, (row["file"], field)


@pytest.mark.parametrize("recipe", ["nisqa", "nisqa_tts"])
def test_one_padded_batch_equals_its_items(exported, test_data, recipe):
    model = exported(recipe)
    speech = read_audio(test_data / "speech" / "libri_61_16k.flac").samples
    lengths = np.array([2_240, 50_001, 16_000, 31_999])
    waveform = np.tile(speech[: lengths.max()], (len(lengths), 1))
    batch = model.graph().run(waveform=waveform, lengths=lengths, sample_rate=16_000)["scores"]
    alone = [model.score(speech[:length], 16_000) for length in lengths]
    expected = [[getattr(scores, name) for name in model.outputs] for scores in alone]
    np.testing.assert_allclose(batch, expected, atol=1e-5, rtol=0)


def test_each_channel_of_a_recording_equals_the_originals(exported, checkpoints, test_data):
    model, path = exported("nisqa"), test_data / "speech" / "edge_stereo_48k.wav"
    samples, rate = soundfile.read(path, dtype="float32")
    original = Reference(checkpoints / "nisqa" / "nisqa.tar", max_segments=300)
    clean, noisy = original.score_arrays(list(samples.T), rate)[:, 0]
    assert model.score(path, channel=0).mos == pytest.approx(clean, abs=1e-4)
    assert model.score(path, channel=1).mos == pytest.approx(noisy, abs=1e-4)
    assert clean - noisy > 1


def test_nisqa_mos_is_nisqas_mos_plus_a_constant(checkpoints):
    """As the docs say: the two files differ, for the MOS, in the last bias alone."""
    full, single = (read(checkpoints, recipe).state_dict for recipe in ("nisqa", "nisqa_mos"))
    different = [name for name in single if not torch.equal(single[name], full[name])]
    assert different == ["pooling.0.output.bias"]
    assert (single[different[0]] - full[different[0]]).item() == pytest.approx(0.056, abs=5e-4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_blueprint_states_what_the_checkpoint_holds(checkpoints, recipe):
    [job] = compose_jobs([f"model={recipe}"])
    stated, found = job.part("blueprint")(), read(checkpoints, recipe)
    assert (stated.hyperparameters, stated.settings) == (found.hyperparameters, found.settings)


def test_a_checkpoint_that_others_trained_exports_and_matches(export, checkpoints, test_data):
    [path] = (checkpoints / "nisqa_third_party").glob("*.tar")
    model = speechzoo.load(export("model=nisqa_custom", f"checkpoint={path}"))
    assert model.bundle.report().evidence == "original"
    clips = [test_data / "speech" / name for name in ("vctk_a_48k.wav", "deg_dropouts_16k.wav")]
    scores = [[getattr(s, name) for name in model.outputs] for s in model.score_batch(clips)]
    np.testing.assert_allclose(scores, Reference(path).score_files(*clips), atol=1e-4, rtol=0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_without_the_original_its_recorded_answers_are_used(exported, monkeypatch, recipe):
    model = exported(recipe)
    monkeypatch.setitem(sys.modules, "nisqa.NISQA_model", None)
    [job] = compose_jobs([f"model={recipe}"])
    evidence = gather(job, convert(job), lambda: model)
    assert evidence.evidence == "recorded"
    assert "pip install --no-deps nisqa" in evidence.absence
    for probe, expected in evidence.cases:
        actual = model.observe(probe)["scores"]
        np.testing.assert_allclose(actual, expected["scores"], atol=1e-4, rtol=0)
