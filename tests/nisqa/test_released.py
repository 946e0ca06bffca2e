"""The released weights, on recorded speech."""

import csv
import json
import sys
from importlib.resources import files

import numpy as np
import pytest

import speechzoo
from speechzoo.errors import AudioError
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.evidence import gather
from speechzoo_pipeline.recipes import compose_jobs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*digital silence")]

RECIPES = {"nisqa": "nisqa.tar", "nisqa_mos": "nisqa_mos_only.tar", "nisqa_tts": "nisqa_tts.tar"}
COLUMNS = {
    "mos": "mos",
    "noi": "noisiness",
    "dis": "discontinuity",
    "col": "coloration",
    "loud": "loudness",
}


@pytest.fixture
def released(export, checkpoints):
    return lambda recipe: speechzoo.load(export(f"model={recipe}"), threads=1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_expected_score(released, test_data, recipe):
    with (test_data / "speech" / "expected.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["checkpoint"] == RECIPES[recipe]]
    assert len(rows) == 33
    model = released(recipe)
    for row in rows:
        scores = model.score(test_data / "speech" / row["file"])
        for column, field in COLUMNS.items():
            expected = pytest.approx(float(row[column]), abs=1e-4) if row[column] else None
            assert getattr(scores, field) == expected, (row["file"], field)


@pytest.mark.parametrize("recipe", ["nisqa", "nisqa_tts"])
def test_one_padded_batch_equals_its_items(released, test_data, recipe):
    model = released(recipe)
    speech = speechzoo.audio.read_audio(test_data / "speech" / "libri_61_16k.flac").samples
    lengths = np.array([2_240, 50_001, 16_000, 31_999])
    waveform = np.tile(speech[: lengths.max()], (len(lengths), 1))
    batch = model.graph().run(waveform=waveform, lengths=lengths, sample_rate=16_000)["scores"]
    alone = [model.score(speech[:length], 16_000) for length in lengths]
    expected = [[getattr(scores, name) for name in model.outputs] for scores in alone]
    np.testing.assert_allclose(batch, expected, atol=1e-5, rtol=0)


def test_channels_of_a_clean_and_a_noisy_recording(released, test_data):
    model, path = released("nisqa"), test_data / "speech" / "edge_stereo_48k.wav"
    scores = [model.score(path, channel=channel).mos for channel in (None, 0, 1)]
    assert scores == pytest.approx([2.08, 4.80, 1.09], abs=0.005)
    with pytest.raises(AudioError, match="no channel 2"):
        model.score(path, channel=2)


def test_limits(released):
    assert [released(recipe).max_seconds for recipe in RECIPES] == [300, 300, 120]


@pytest.mark.parametrize("recipe", RECIPES)
def test_without_the_original_its_recorded_answers_stand_in(released, monkeypatch, recipe):
    model = released(recipe)
    monkeypatch.setitem(sys.modules, "nisqa.NISQA_model", None)
    [job] = compose_jobs([f"model={recipe}"])
    evidence = gather(job, convert(job), lambda: model)
    assert evidence.kind == "recorded"
    assert "pip install --no-deps nisqa" in evidence.absence
    for probe, expected in evidence.cases:
        actual = model.observe(probe)["scores"]
        np.testing.assert_allclose(actual, expected["scores"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_recording_is_of_the_pinned_checkpoint(recipe):
    [job] = compose_jobs([f"model={recipe}"])
    recording = json.loads((files("speechzoo_configs") / f"recorded/{recipe}.json").read_text())
    assert recording["checksums"] == [job.recipe["source"]["files"][RECIPES[recipe]]["sha256"]]
