from functools import cache
from types import SimpleNamespace

import pytest

import speechzoo
from speechzoo_conversion.vocos.files import find_weights
from speechzoo_conversion.vocos.reference import Reference
from tests.vocos.builders import CONFIGS, fill_blueprint, mel_config, write_checkpoint


def _custom_config():
    """Unlike any published model: a ResNet, a hop that divides nothing, and mixed padding."""
    sizes = {"rate": 16000, "n_mels": 40, "n_fft": 400, "hop": 151, "dim": 24, "layers": 1}
    config = mel_config(**sizes, backbone="resnet", padding="same")
    config["feature_extractor"]["init_args"] |= {"padding": "center", "n_fft": 512}
    return config


@pytest.fixture(scope="session")
def vocoder(export, tmp_path_factory):
    """`vocoder(recipe)` has the `.bundle`, our `.model` and the `.original`, on random weights.

    The three published recipes are their shipped blueprints, filled at the published dimensions.
    So every test of them here is what the evidence `architecture` stands for.
    """

    @cache
    def build(recipe, *overrides):
        folder = tmp_path_factory.mktemp(recipe)
        if recipe in CONFIGS:
            weights = find_weights(write_checkpoint(folder, CONFIGS[recipe]()))
            model = fill_blueprint(recipe, weights, folder / "bundle")
        else:
            weights = write_checkpoint(folder, _custom_config(), layout="lightning")
            bundle = export(f"model={recipe}", f"checkpoint={weights}", *overrides)
            model = speechzoo.load(bundle, threads=1)
        return SimpleNamespace(bundle=model.bundle.folder, model=model, original=Reference(weights))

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
