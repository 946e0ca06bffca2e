"""Reading checkpoints: what is accepted, the limits that follow, and what is refused."""

import os
import pickle

import pytest
import torch

from speechzoo.errors import CheckpointError
from speechzoo_conversion.nisqa.converter import convert
from speechzoo_conversion.nisqa.reference import Reference
from speechzoo_conversion.sources import Sources
from tests.nisqa.builders import DOUBLE_ENDED, TTS, attention, checkpoint, converted

pytestmark = pytest.mark.slow


def read(path):
    return convert(Sources("nisqa", checkpoint=path))


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    path = checkpoint(tmp_path_factory.mktemp("plain") / "weights.tar")
    return torch.load(path, weights_only=True)


def test_the_trainers_file_gives_the_same_weights_as_a_bare_one(
    random_checkpoint, contents, tmp_path
):
    with pytest.raises(pickle.UnpicklingError):  # PyTorch's safe loader cannot read it.
        torch.load(random_checkpoint, weights_only=True)
    torch.save(contents, tmp_path / "bare.tar")
    bare, full = read(tmp_path / "bare.tar"), read(random_checkpoint)
    assert full.hyperparameters == bare.hyperparameters
    torch.testing.assert_close(full.state_dict, bare.state_dict, atol=0, rtol=0)
    assert len(full.state_dict) == len(contents["model_state_dict"])


def test_code_that_a_checkpoint_names_is_not_run(contents, tmp_path):
    class Results:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(contents | {"db_results": Results()}, tmp_path / "weights.tar")
    assert read(tmp_path / "weights.tar").settings.name == "random"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [({}, 300), (TTS, 120), (attention(heads=4), 150), (attention(positions=True), 114)],
)
def test_the_longest_clip_follows_from_the_architecture(tmp_path, changes, seconds):
    assert read(checkpoint(tmp_path / "weights.tar", **changes)).settings.max_seconds == seconds


def test_a_double_ended_checkpoint_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match=r"double-ended.*Only single-ended"):
        read(checkpoint(tmp_path / "weights.tar", **DOUBLE_ENDED))


@pytest.mark.parametrize(
    "other",
    [
        {"backbone.embed.weight": torch.zeros(2)},
        {"args": {}, "model_state_dict": {"a": 1}},
        {"args": "text", "model_state_dict": {}},
        [torch.zeros(2)],
    ],
)
def test_another_familys_file_is_refused(tmp_path, other):
    torch.save(other, tmp_path / "other.pt")
    with pytest.raises(CheckpointError, match=r"other\.pt is not a NISQA checkpoint"):
        read(tmp_path / "other.pt")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cnn_model": "resnet"}, "cnn_model='resnet'.*one of adapt, standard, dff, skip"),
        ({"cnn_kernel_size": 5}, r"cnn_kernel_size=5.*\(3, 3\) or \(3, 1\)"),
        ({"cnn_model": "standard", "ms_n_mels": 40}, "cnn_model='standard'.*48 mels by 15"),
        ({"cnn_pool_2": [12]}, "cnn_pool_2.*two positive"),
        ({"ms_hop_length": "0.01"}, "ms_hop_length.*positive number"),
        ({"ms_n_fft": 400.5}, "ms_n_fft.*whole number"),
        ({"ms_hop_length": 80, "ms_win_length": 170}, "ms_win_length=170.*seconds"),
        ({"ms_sr": 384_000}, "ms_win_length=0.02.*ms_n_fft"),
        ({"pool": None}, "pool=None.*one of att"),
        ({"model": "OTHER"}, "one of NISQA, NISQA_DIM"),
        ({"td_sa_nhead": 5}, "5 heads"),
        ({"td_sa_num_layers": 3}, "lacks time_dependency.0.layers.2"),
        ({"cnn_c_out_1": 8}, "wrong shape for framewise.conv1"),
    ],
)
def test_settings_that_cannot_be_right_are_named(contents, tmp_path, changes, message):
    torch.save(contents | {"args": contents["args"] | changes}, tmp_path / "weights.tar")
    with pytest.raises(CheckpointError, match=message):
        converted(tmp_path / "weights.tar")


def test_a_file_that_the_original_cannot_load_is_named(contents, tmp_path):
    args = {name: value for name, value in contents["args"].items() if name != "cnn_dropout"}
    torch.save(contents | {"args": args}, tmp_path / "weights.tar")
    with pytest.raises(CheckpointError, match=r"original NISQA cannot load.*cnn_dropout"):
        Reference(tmp_path / "weights.tar")


def test_a_recipe_refuses_another_recipes_architecture(random_checkpoint):
    with pytest.raises(CheckpointError, match=r"segment_hop=1, but mine\.tar has 4"):
        converted(random_checkpoint, "nisqa_tts")
