"""The released files, the converter's refusals, and the encoder that is rewritten for speed."""

from importlib.resources import files
from unittest.mock import ANY

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch import nn

import speechzoo
from speechzoo import CheckpointError
from speechzoo.audio import read_audio
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.silero_vad.converter import convert
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torchscript.files import load_script
from speechzoo_models.silero_vad.fast import accelerate
from speechzoo_models.silero_vad.model import VadConfig, VadModel
from speechzoo_pipeline.recipes import compose_jobs


def converted(path):
    return convert(Sources("silero_vad", checkpoint=path))


def save(module, path):
    torch.jit.script(module).save(path)
    return path


@pytest.mark.parametrize("strides", [(1, 2, 2, 1), (2, 1, 2, 1), (1, 1, 4, 2)])
@pytest.mark.parametrize("frame", [256, 512])
def test_the_fast_model_gives_the_plain_models_numbers(frame, strides):
    torch.manual_seed(0)
    config = VadConfig(frame, frame // 8, frame // 2, frame // 4, (7, 6, 5, 9), strides, 8)
    plain = VadModel(config).eval()
    plain.encoder.basis.normal_()
    inputs = torch.randn(2, 1400), torch.tensor([1400, 600]), torch.randn(2, config.state_size)
    torch.testing.assert_close(accelerate(plain)(*inputs), plain(*inputs))


def test_the_blueprint_states_what_the_released_file_holds(package):
    [job] = compose_jobs(["model=silero_vad"])
    stated = job.part("blueprint")()
    found = converted(files(package) / "data" / "silero_vad.jit")
    assert (stated.hyperparameters, stated.settings) == (found.hyperparameters, found.settings)
    assert found.hyperparameters == {**carried.SIZES, "narrowband": ANY}
    assert replace(found.settings, narrowband=None) == carried.SETTINGS


@pytest.mark.slow
def test_version_5_exports_and_matches_at_both_rates(export, vad, checkpoints, test_data):
    path = checkpoints / "silero_vad" / "silero_vad_v5.0.jit"
    model, original = (
        speechzoo.load(export("model=silero_vad", f"checkpoint={path}")),
        load_script(path),
    )
    assert model.bundle.report().evidence == "original"
    for name in ("libri_61_16k.flac", "deg_phone_ulaw_8k.wav"):
        audio = read_audio(test_data / "speech" / name)
        expected = original.audio_forward(torch.from_numpy(audio.samples)[None], audio.sample_rate)
        np.testing.assert_allclose(model.probabilities(audio), expected[0], atol=1e-4, rtol=0)
        assert np.abs(vad.probabilities(audio) - expected[0].numpy()).max() > 0.01  # not version 6


def test_another_torchscript_model_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match=r"not Silero VAD 5 or 6 \(its class is Linear\)"):
        converted(save(nn.Linear(2, 2), tmp_path / "other.jit"))


def test_a_state_dictionary_is_refused(tmp_path):
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "other.pt")
    with pytest.raises(CheckpointError, match="not a TorchScript file"):
        converted(tmp_path / "other.pt")
