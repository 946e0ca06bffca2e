"""Finding and reading a checkpoint's two files. The converter and the reference share this."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from speechzoo.errors import CheckpointError, first_line, require
from speechzoo.files import expand_home
from speechzoo_conversion.torch_files import read_torch_file

_WEIGHTS = ("pytorch_model.bin", "model.safetensors", "*.safetensors", "*.ckpt")
_YAML = (".yaml", ".yml")


def find_weights(checkpoint: Path) -> Path:
    """The weights that a file or folder refers to."""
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


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors under their own names, in float32."""
    state: object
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
    """Matches, less hidden files such as the `._` twins that macOS leaves in archives."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
