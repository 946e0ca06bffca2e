"""A NISQA checkpoint in our terms: hyperparameters, renamed tensors, and the task's settings.

A checkpoint holds `args`, the whole training configuration, and `model_state_dict`. The trainer
adds its optimiser's state and tables of results, which are read as inert data and left alone.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import msgspec
from torch import Tensor

from speechzoo.errors import CheckpointError
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.nisqa.args import Args, read_config
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torch_files import read_torch_file
from speechzoo_models.nisqa.config import NisqaConfig, TransformerConfig

__all__ = ["architecture", "convert"]

# Three bounds on a clip that is scored whole, which keep a call within 2 GB and a few seconds.
_MAX_SECONDS = 300
_MAX_SEGMENTS = 12_000
_MAX_ATTENTION_VALUES = 7_500**2  # heads x segments x segments; 300 s of `nisqa` is 7,500 segments


def convert(sources: Sources) -> Conversion:
    """Read any single-ended checkpoint: one that scores a clip with no clean reference."""
    path = sources.original()
    args, tensors = _read_checkpoint(path)
    found = architecture(args, origin=path.name)
    return Conversion(
        original=path,
        hyperparameters=found.hyperparameters,
        state_dict=remap(tensors, found.rules, path.name),
        settings=found.settings,
    )


def architecture(args: Mapping[str, object], origin: str = "The recipe") -> Architecture:
    """All that follows from a checkpoint's `args`, without its tensors.

    A ready model's blueprint is built from this alone, with `args` that its recipe states.
    `origin` says in messages where they came from.
    """
    checked = Args(args, origin)
    config = read_config(checked)
    return Architecture(
        hyperparameters=msgspec.to_builtins(config),
        rules=[*_framewise_rules(), *_time_dependency_rules(checked), *_pooling_rules(config)],
        settings=_settings(checked, config),
        tensors_key="model_state_dict",  # where a ready model finds them, without torch
    )


def _read_checkpoint(path: Path) -> tuple[Mapping[str, object], Mapping[str, Tensor]]:
    match read_torch_file(path):
        case {"args": {"model": "NISQA_DE"}}:
            raise CheckpointError(
                "{path} is a double-ended NISQA (NISQA_DE), which compares a clip with its clean "
                "reference. Only single-ended checkpoints (NISQA, NISQA_DIM) can be exported; "
                "run this one with the original.",
                path=path,
            )
        case {"args": {**args}, "model_state_dict": {**tensors}} if _is_state_dict(tensors):
            return cast(dict[str, object], args), cast(dict[str, Tensor], tensors)
    raise CheckpointError(
        "{path} is not a NISQA checkpoint, which holds 'args' and 'model_state_dict'. "
        "Check that model= names the checkpoint's family.",
        path=path,
    )


def _is_state_dict(tensors: Mapping[object, object]) -> bool:
    has_names = all(isinstance(name, str) for name in tensors)
    return has_names and all(isinstance(value, Tensor) for value in tensors.values())


# The mapping: each rule has a regular expression for the original's name, and then ours. Every
# tensor is used as it is, and most layers keep their names. For example:
#
#   cnn.model.conv1.weight               ->  framewise.conv1.weight
#   time_dependency.model.linear.bias    ->  time_dependency.0.linear.bias
#   pool_layers.3.model.linear1.weight   ->  pooling.3.hidden.weight


def _framewise_rules() -> list[Rename]:
    return [
        Rename(r"cnn\.model\.fc_out\.(.+)", r"framewise.fc.\1"),  # the `standard` CNN's name for it
        Rename(r"cnn\.model\.(.+)", r"framewise.\1"),
    ]


def _time_dependency_rules(args: Args) -> list[Rename]:
    """The original has two named stages, either of which may be skipped. We have a list."""
    first_is_skipped = args.get("td") in (None, "skip")
    first = "time_dependency.0"
    second = "time_dependency.0" if first_is_skipped else "time_dependency.1"
    return [
        Rename(r"time_dependency\.model\.pos_encoder\.pe", f"{first}.positions"),
        Rename(r"time_dependency\.model\.(.+)", rf"{first}.\1"),
        Rename(r"time_dependency_2\.model\.pos_encoder\.pe", f"{second}.positions"),
        Rename(r"time_dependency_2\.model\.(.+)", rf"{second}.\1"),
    ]


def _pooling_rules(config: NisqaConfig) -> list[Rename]:
    """The original numbers a pooling's linear layers. We name each for what it does."""
    if config.pooling.kind != "attention":
        names = {"linear": "output"}
    elif config.pooling.hidden_size is None:
        names = {"linear1": "attention", "linear2": "output"}
    else:
        names = {"linear1": "hidden", "linear2": "attention", "linear3": "output"}
    # A model of one score has `pool`, and one of five has the list `pool_layers`.
    rules = []
    for theirs, ours in names.items():
        one_score = Rename(rf"pool\.model\.{theirs}\.(.+)", rf"pooling.0.{ours}.\1")
        five_scores = Rename(rf"pool_layers\.(\d)\.model\.{theirs}\.(.+)", rf"pooling.\1.{ours}.\2")
        rules += [one_score, five_scores]
    return rules


def _settings(args: Args, config: NisqaConfig) -> NisqaSettings:
    return NisqaSettings(
        name=str(args.get("name") or "NISQA"),
        outputs=list(config.outputs),
        resample_to=args.optional_count("ms_sr"),
        n_fft=config.spectrogram.n_fft,
        hop_seconds=config.spectrogram.hop_seconds,
        window_seconds=config.spectrogram.window_seconds,
        segment_frames=config.segment_frames,
        segment_hop=config.segment_hop,
        max_seconds=_max_seconds(config),
    )


def _max_seconds(config: NisqaConfig) -> int:
    """The longest clip that keeps within all the bounds."""
    segment_limits: list[float] = [_MAX_SEGMENTS]
    for stage in config.time_dependency:
        if isinstance(stage, TransformerConfig):
            segment_limits.append(math.sqrt(_MAX_ATTENTION_VALUES / stage.heads))
            if stage.positions:
                # The table has a row for each segment and no more. A hop is rounded down to whole
                # samples, which gives a few more segments a second, so leave room for those.
                segment_limits.append(0.95 * stage.positions)
    seconds = min(segment_limits) * config.segment_hop * config.spectrogram.hop_seconds
    whole_seconds = math.floor(round(seconds, 6))  # 119.99999999 is 120
    return min(_MAX_SECONDS, whole_seconds)
