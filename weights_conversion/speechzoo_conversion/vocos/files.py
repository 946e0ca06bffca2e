"""Finding and reading a checkpoint's two files. The converter and the reference share this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from speechzoo.errors import CheckpointError, InputError, first_line, require
from speechzoo.files import expand_home
from speechzoo.tables.textio import open_text
from speechzoo_conversion.torch_files import read_torch_file

PARTS = ("feature_extractor", "backbone", "head")

_WEIGHTS = ("pytorch_model.bin", "model.safetensors", "*.safetensors", "*.ckpt")
_YAML = (".yaml", ".yml")


def find_weights(checkpoint: Path) -> Path:
    """The weights that a file or folder stands for."""
    if checkpoint.is_file() and checkpoint.suffix.lower() not in _YAML:
        return checkpoint
    folder = checkpoint if checkpoint.is_dir() else checkpoint.parent
    for pattern in (*_WEIGHTS, "checkpoints/*.ckpt"):
        if found := _visible(folder, pattern):
            if len(found) > 1:
                names = ", ".join(path.name for path in found)
                raise CheckpointError(f"{folder} holds {names}. Give one of them as checkpoint=.")
            return found[0]
    raise CheckpointError(
        f"{folder} holds no Vocos weights: no pytorch_model.bin, .safetensors or .ckpt file. "
        "Give the weights themselves as checkpoint=."
    )


def find_config(weights: Path, given: str | None = None) -> Path:
    """The YAML beside the weights, or one folder up, where Lightning saves it."""
    if given is not None:
        return expand_home(given)
    folder = weights.absolute().parent
    candidates = [
        folder / f"{stem}{suffix}" for stem in (weights.stem, "config") for suffix in _YAML
    ]
    beside = [path for suffix in _YAML for path in _visible(folder, f"*{suffix}")]
    if len(beside) == 1:
        candidates += beside
    if weights.suffix == ".ckpt":
        candidates.append(folder.parent / "config.yaml")
    for path in candidates:
        if path.is_file():
            return path
    raise CheckpointError(
        f"There is no config.yaml beside {weights}, and the weights reveal neither hop nor "
        "padding. Put the model's YAML there, or add model.converter.config=PATH."
    )


def read_config(path: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """The class path and the arguments of each of `PARTS`. No class is ever imported from them."""
    yaml = require("yaml", "export")
    try:
        with open_text(path) as file:
            config = yaml.safe_load(file)
    except InputError as error:
        raise CheckpointError(str(error)) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise CheckpointError(
            f"{path} is not plain YAML{f' at line {mark.line + 1}' if mark else ''}: "
            f"{getattr(error, 'problem', None) or first_line(error)}. Mend it there."
        ) from error
    for wrapper in ("model", "init_args"):  # a training file nests the architecture
        if isinstance(config, dict) and wrapper in config:
            config = config[wrapper]
    parts = {}
    for name in PARTS:
        part = config.get(name) if isinstance(config, dict) else None
        arguments = (part.get("init_args") or {}) if isinstance(part, dict) else None
        if not isinstance(part, dict) or not isinstance(arguments, dict):
            raise CheckpointError(
                f"{path} does not describe the {name}. Give the config.yaml published with the "
                "weights, or the YAML they were trained with."
            )
        parts[name] = (str(part.get("class_path")), arguments)
    return parts


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors under their own names, in float32."""
    state: Any
    if path.suffix == ".safetensors":
        safetensors = require("safetensors", "export")
        try:
            state = require("safetensors.torch", "export").load_file(path)
        except safetensors.SafetensorError as error:
            raise CheckpointError(
                f"{path} is damaged: {first_line(error)}. Download or copy it again."
            ) from error
    else:
        state = read_torch_file(path)
    if isinstance(state, Mapping):
        state = state.get("state_dict", state)
    if not isinstance(state, Mapping) or not all(isinstance(t, Tensor) for t in state.values()):
        raise CheckpointError(
            f"{path} is neither a state dict nor a Lightning checkpoint. Check that it is Vocos's."
        )
    return {str(key): tensor.detach().float() for key, tensor in state.items()}


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Matches, less hidden files such as the ``._`` twins that macOS leaves in archives."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
