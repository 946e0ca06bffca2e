"""The files of a checkpoint, as `save_pretrained` writes them."""

import json
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from speechzoo.errors import CheckpointError, first_line
from speechzoo.records import Json
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torch_files import read_torch_file

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in transformers' order of preference


class Checkpoint:
    """A folder, a repository on the Hub, or the recipe's released files."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._paths: list[Path] = []
        self.name = sources.folder_name

    @property
    def folder(self) -> Path:
        """Where the files that were read lie, for the original to load them."""
        weights = self._paths[-1]
        if strays := [str(path) for path in self._paths if path.parent != weights.parent]:
            raise CheckpointError(
                f"transformers reads a model from one folder. Copy {', '.join(strays)} to "
                f"{weights.parent}."
            )
        return weights.parent

    def read_json(self, name: str, *, required: bool = True) -> Json:
        """An empty dictionary stands for a missing file that is not required."""
        path = self._find(name)
        if path is None:
            if required:
                raise CheckpointError(
                    "{path} has no {name}. Save both the model and its processor into one "
                    "folder with save_pretrained, and give that folder.",
                    path=self.name,
                    name=name,
                )
            return {}
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise CheckpointError(
                "{path} is not valid JSON: {cause}. Correct it.", path=path, cause=error
            ) from error
        if not isinstance(content, dict):
            raise CheckpointError(
                "{path} does not hold a JSON object. Save the model again.", path=path
            )
        return content

    def read_weights(self) -> dict[str, Tensor]:
        """The tensors in float32, from one file or from the shards that an index lists."""
        for name in _WEIGHTS:
            if path := self._find(name):
                return _read_tensors(path)
            if index := self.read_json(f"{name}.index.json", required=False):
                shards = sorted(set(index.get("weight_map", {}).values()))
                return {key: value for shard in shards for key, value in self._shard(shard).items()}
        raise CheckpointError(
            "{path} has neither {files}. Give a PyTorch checkpoint.",
            path=self.name,
            files=" nor ".join(_WEIGHTS),
        )

    def _shard(self, name: str) -> dict[str, Tensor]:
        path = self._find(name) if Path(name).name == name else None
        if path is None:
            raise CheckpointError(
                "{path} lacks its shard {name}. Download or copy it again.",
                path=self.name,
                name=name,
            )
        return _read_tensors(path)

    def _find(self, name: str) -> Path | None:
        path = self._sources.member(name)
        if path is not None:
            self._paths.append(path)
        return path


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        state = load_file(path) if path.suffix == ".safetensors" else read_torch_file(path)
    except SafetensorError as error:
        raise CheckpointError(
            "{path} is damaged: {cause}. Download or copy it again.",
            path=path,
            cause=first_line(error),
        ) from error
    if not isinstance(state, Mapping) or not all(isinstance(t, Tensor) for t in state.values()):
        raise CheckpointError(
            "{path} is not a state dict. Save the model with save_pretrained.", path=path
        )
    return {str(key): tensor.detach().float() for key, tensor in state.items()}
