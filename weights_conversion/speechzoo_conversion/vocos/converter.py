"""The converter that the Vocos recipes name."""

from pathlib import Path

from speechzoo.errors import CheckpointError, RecipeError
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.vocos.config import identify_mel, read_hyperparameters
from speechzoo_conversion.vocos.files import find_config, find_weights, read_weights
from speechzoo_conversion.vocos.weights import convert_weights
from speechzoo_models.vocos import Vocos

__all__ = ["convert"]


def convert(sources: Sources, config: str | None = None) -> Conversion:
    """Convert the user's checkpoint or the recipe's. ``config`` names a YAML kept elsewhere."""
    weights, yaml = _locate(sources, config)
    arguments = read_hyperparameters(yaml)
    state = convert_weights(read_weights(weights), arguments, str(weights))

    notes = {}
    if stated := arguments["mel"]:
        arguments["mel"] = identify_mel(
            stated,
            arguments["sample_rate"],
            state["feature_extractor.mel.filterbank"],
            state["feature_extractor.mel.stft.window"],
        )
        if not stated.items() <= arguments["mel"].items():
            notes["filterbank"] = "The stored filterbank is used, and is not the one in the YAML."

    reach = Vocos(**arguments).reach
    shared = ("sample_rate", "input_channels", "n_fft", "hop_length", "padding", "mel", "codec")
    return Conversion(
        original=weights,
        hyperparameters=arguments,
        state_dict=state,
        settings={key: arguments[key] for key in shared} | {"reach": reach},
        notes=notes,
    )


def _locate(sources: Sources, config: str | None) -> tuple[Path, Path]:
    if (named := sources.checkpoint) is not None:
        weights = sources.use(find_weights(named))
        if named.is_file() and named != weights:  # the YAML was named, so no other may stand in
            yaml = sources.use(find_config(weights, config))
            if not yaml.samefile(named):
                raise CheckpointError(
                    f"checkpoint= names {named}, but {weights.name} would be read with {yaml}. "
                    f"Give checkpoint={weights} model.converter.config={named}"
                )
    elif sources.files:  # the weights, then their YAML
        weights, yaml = map(sources.file, sources.files)
        if config is None and yaml == find_config(weights):
            return weights, yaml
    else:
        raise RecipeError("This recipe converts your own weights. Add checkpoint=PATH.")
    return weights, sources.use(find_config(weights, config))
