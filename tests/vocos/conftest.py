from functools import cache
from types import SimpleNamespace

import pytest

import speechzoo
from speechzoo_conversion.vocos.files import find_weights
from speechzoo_conversion.vocos.reference import Reference
from tests.vocos.builders import CONFIGS, mel_config, write_checkpoint


def _custom_config():
    """Unlike any published model: a ResNet, a hop that divides nothing, and mixed padding."""
    sizes = {"rate": 16000, "n_mels": 40, "n_fft": 400, "hop": 151, "dim": 24, "layers": 1}
    config = mel_config(**sizes, backbone="resnet", padding="same")
    config["feature_extractor"]["init_args"] |= {"padding": "center", "n_fft": 512}
    return config


@pytest.fixture(scope="session")
def vocoder(export, tmp_path_factory):
    """`vocoder(recipe)` has the `.bundle`, our `.model` and the `.original`, on random weights.

    The three published recipes come at their published dimensions.
    """

    @cache
    def build(recipe, *overrides):
        config = CONFIGS.get(recipe, _custom_config)()
        layout = {"vocos_custom": "lightning", "vocos_mel_22khz": "safetensors"}
        folder = tmp_path_factory.mktemp(recipe)
        checkpoint = write_checkpoint(folder, config, layout=layout.get(recipe, "published"))
        bundle = export(f"model={recipe}", f"checkpoint={checkpoint}", *overrides)
        return SimpleNamespace(
            bundle=bundle,
            model=speechzoo.load(bundle, threads=1),
            original=Reference(find_weights(checkpoint)),
        )

    return build


@pytest.fixture
def mel(vocoder):
    return vocoder("vocos")


@pytest.fixture
def codec(vocoder):
    return vocoder("vocos_encodec")


@pytest.fixture
def small(vocoder):
    return vocoder("vocos_custom")
