"""The converter that the Vocos recipes name, and the architecture of their blueprints."""

from pathlib import Path

from msgspec.structs import replace

from speechzoo.errors import CheckpointError, RecipeError
from speechzoo.files import identity
from speechzoo.records import to_builtins
from speechzoo.tasks.vocos.settings import VocosSettings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import Drop, Rename, load_strictly, remap
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.vocos.config import FILTERBANK, Config, MelSpectrogramFeatures
from speechzoo_conversion.vocos.files import find_config, find_weights, read_weights
from speechzoo_conversion.vocos.hyperparameters import (
    Hyperparameters,
    identify_mel,
    read_hyperparameters,
)
from speechzoo_models.vocos.graphs import Vocos

__all__ = ["architecture", "convert"]

_MEL_WINDOW = "feature_extractor.mel_spec.spectrogram.window"

RULES: list[Rename | Drop] = [
    Drop(r"(multiperioddisc|multiresddisc)\..*", "the discriminators serve training only"),
    Drop(r"melspec_loss\..*", "the loss's own mel filters serve training only"),
    Drop(r"feature_extractor\.encodec\..*", "decoding needs only the stacked codebooks"),
    Rename(r"feature_extractor\.mel_spec\.spectrogram\.window", "feature_extractor.stft.window"),
    Rename(r"feature_extractor\.mel_spec\.mel_scale\.fb", "feature_extractor.filterbank"),
    Rename(r"feature_extractor\.codebook_weights"),
    Rename(r"(backbone|head)\..*"),
]


def convert(
    sources: Sources, config: str | None = None, mel_floor: float | None = None
) -> Conversion:
    """Convert the user's checkpoint or the recipe's.

    Args:
        config: The path of a YAML that is kept elsewhere.
        mel_floor: What the training code floored a mel at; by default see `Config.mel_floor`.
    """
    weights, yaml = _locate(sources, config)
    parts = Config.read(yaml)
    features = parts.features()
    original = read_weights(weights)
    if isinstance(features, MelSpectrogramFeatures):
        for key in (_MEL_WINDOW, FILTERBANK):
            if key not in original:
                raise CheckpointError(
                    f"{weights} lacks {key}. Check that the weights and {yaml} belong together."
                )

    floor = parts.mel_floor(mel_floor, original.get(FILTERBANK))
    hyperparameters = read_hyperparameters(parts, floor)
    network = _build(hyperparameters)
    state = remap(original, RULES, str(weights))
    load_strictly(network, state, str(weights))

    notes = {}
    if hyperparameters.mel and isinstance(features, MelSpectrogramFeatures):
        stated = hyperparameters.mel
        stored = identify_mel(stated, features, original[FILTERBANK], original[_MEL_WINDOW])
        hyperparameters = replace(hyperparameters, mel=stored)
        if stored != stated:
            notes["filterbank"] = "The stored filterbank is used, and is not the one in the YAML."
        if mel_floor is None:
            notes["mel_floor"] = f"{floor:g}, inferred; model.converter.mel_floor states it."

    return Conversion(
        original=weights,
        hyperparameters=hyperparameters,
        state_dict=state,
        settings=_settings(hyperparameters, network),
        notes=notes,
    )


def architecture(config: object, mel_floor: float | None = None) -> Architecture:
    """What `convert` finds in a released model, from the content of its YAML alone."""
    parts = Config.of(config, "model.blueprint.config")
    hyperparameters = read_hyperparameters(parts, parts.mel_floor(mel_floor))
    settings = _settings(hyperparameters, _build(hyperparameters))
    return Architecture(hyperparameters=hyperparameters, rules=RULES, settings=settings)


def _build(hyperparameters: Hyperparameters) -> Vocos:
    return Vocos(**to_builtins(hyperparameters))


def _settings(hyperparameters: Hyperparameters, network: Vocos) -> VocosSettings:
    return VocosSettings(
        sample_rate=hyperparameters.sample_rate,
        input_channels=hyperparameters.input_channels,
        n_fft=hyperparameters.n_fft,
        hop_length=hyperparameters.hop_length,
        padding=hyperparameters.padding,
        mel=hyperparameters.mel,
        codec=hyperparameters.codec,
        reach=network.reach,
    )


def _locate(sources: Sources, config: str | None) -> tuple[Path, Path]:
    """The weights and their YAML."""
    if (named := sources.checkpoint) is not None:
        weights = sources.use(find_weights(named))
        if named.is_file() and named != weights:  # the YAML was named, so no other will do
            yaml = sources.use(find_config(weights, config))
            if identity(yaml) != identity(named):
                raise CheckpointError(
                    f"checkpoint= names {named}, but {weights.name} would be read with {yaml}. "
                    f"Give checkpoint={weights} model.converter.config={named}"
                )
    elif sources.files:
        weights, yaml = map(sources.file, sources.files)
        if config is None and yaml == find_config(weights):
            return weights, yaml
    else:
        raise RecipeError("This recipe converts your own weights. Add checkpoint=PATH.")
    return weights, sources.use(find_config(weights, config))
