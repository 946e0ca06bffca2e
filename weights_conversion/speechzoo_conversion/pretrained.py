"""The files of a checkpoint, as transformers' `save_pretrained` writes them."""

import json
from pathlib import Path

from speechzoo.errors import CheckpointError
from speechzoo.records import Json
from speechzoo_conversion.sources import Sources

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in transformers' order of preference


class Pretrained:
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

    def read_feature_extractor(self, *, required: bool = True) -> Json:
        """transformers 5 saves it inside the processor's file, and reads that first."""
        processor = self.read_json("processor_config.json", required=False)
        extractor: Json | None = processor.get("feature_extractor")
        return extractor or self.read_json("preprocessor_config.json", required=required)

    def weight_files(self) -> list[Path]:
        """One file, or the shards that an index lists."""
        for name in _WEIGHTS:
            if path := self._find(name):
                return [path]
            if index := self.read_json(f"{name}.index.json", required=False):
                return list(map(self._shard, sorted(set(index.get("weight_map", {}).values()))))
        raise CheckpointError(
            "{path} has neither {files}. Give a PyTorch checkpoint.",
            path=self.name,
            files=" nor ".join(_WEIGHTS),
        )

    def _shard(self, name: str) -> Path:
        path = self._find(name) if Path(name).name == name else None
        if path is None:
            raise CheckpointError(
                "{path} lacks its shard {name}. Download or copy it again.",
                path=self.name,
                name=name,
            )
        return path

    def _find(self, name: str) -> Path | None:
        path = self._sources.member(name)
        if path is not None:
            self._paths.append(path)
        return path
