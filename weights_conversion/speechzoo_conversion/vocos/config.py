"""The original's YAML, as records with its own defaults. No class is ever imported from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import yaml
from torch import Tensor

from speechzoo.errors import CheckpointError, InputError, RecipeError, first_line
from speechzoo.records import Json, Record, read_record
from speechzoo.tables.textio import open_text

PARTS = ("feature_extractor", "backbone", "head")
FILTERBANK = "feature_extractor.mel_spec.mel_scale.fb"

FORK_OPTIONS = ("f_min", "f_max", "norm", "mel_scale")
"""What langtech-bsc/vocos, the fork for Matcha-TTS, adds to the mel features."""

PACKAGE_MEL_FLOOR = 1e-7
FORK_MEL_FLOOR = 1e-5  # HiFi-GAN's, since the fork's commit 8e29ba9

Count = Annotated[int, msgspec.Meta(gt=0)]
Hertz = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Kbps = Annotated[float, msgspec.Meta(gt=0, le=24)]
Padding = Literal["center", "same"]


class MelSpectrogramFeatures(Record, frozen=True):
    sample_rate: Count = 24000
    n_fft: Count = 1024
    hop_length: Count = 256
    n_mels: Count = 100
    padding: Padding = "center"
    f_min: Hertz | None = None
    f_max: Hertz | None = None
    norm: Literal["slaney"] | None = None
    mel_scale: Literal["htk", "slaney"] = "htk"


class EncodecFeatures(Record, frozen=True):
    encodec_model: Literal["encodec_24khz"] = "encodec_24khz"
    bandwidths: Annotated[tuple[Kbps, ...], msgspec.Meta(min_length=1)] = (1.5, 3.0, 6.0, 12.0)
    train_codebooks: bool = False


class VocosBackbone(Record, frozen=True):
    input_channels: Count
    dim: Count
    intermediate_dim: Count
    num_layers: Count
    layer_scale_init_value: float | str | None = None  # YAML reads 1e-6 as text
    adanorm_num_embeddings: Count | None = None


class VocosResNetBackbone(Record, frozen=True):
    input_channels: Count
    dim: Count
    num_blocks: Count
    layer_scale_init_value: float | str | None = None  # YAML reads 1e-6 as text


class ISTFTHead(Record, frozen=True):
    dim: Count
    n_fft: Count
    hop_length: Count
    padding: Padding = "same"


Features = MelSpectrogramFeatures | EncodecFeatures
Backbone = VocosBackbone | VocosResNetBackbone

_FEATURES: dict[str, type[Features]] = {
    "vocos.feature_extractors.MelSpectrogramFeatures": MelSpectrogramFeatures,
    "vocos.feature_extractors.EncodecFeatures": EncodecFeatures,
}
_BACKBONES: dict[str, type[Backbone]] = {
    "vocos.models.VocosBackbone": VocosBackbone,
    "vocos.models.VocosResNetBackbone": VocosResNetBackbone,
}
_HEADS = {"vocos.heads.ISTFTHead": ISTFTHead}

_Arguments = TypeVar("_Arguments", bound=Record)


class Part(Record, frozen=True):
    """One of `PARTS`, as it is written."""

    class_path: str
    init_args: Json | None = None


@dataclass(frozen=True)
class Config:
    """A model's three parts, and `origin` to name them by in errors."""

    origin: str
    parts: Mapping[str, Part]

    @classmethod
    def read(cls, path: Path) -> "Config":
        try:
            with open_text(path) as file:
                return cls.of(yaml.safe_load(file), str(path))
        except InputError as error:
            raise CheckpointError(error.message) from error
        except yaml.MarkedYAMLError as error:
            line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise CheckpointError(
                f"{path} is not plain YAML{line}: {error.problem}. Mend it there."
            ) from error
        except yaml.YAMLError as error:
            raise CheckpointError(f"{path} is not YAML: {first_line(error)}.") from error

    @classmethod
    def of(cls, data: object, origin: str) -> "Config":
        for wrapper in ("model", "init_args"):  # a training file nests the architecture
            if isinstance(data, Mapping) and wrapper in data:
                data = data[wrapper]
        parts = {}
        for name in PARTS:
            try:
                parts[name] = read_record(read_record(data, Json).get(name), Part)
            except msgspec.ValidationError:
                raise CheckpointError(
                    f"{origin} does not describe the {name}. Give the config.yaml published with "
                    "the weights, or the YAML they were trained with."
                ) from None
        return cls(origin, parts)

    def features(self) -> Features:
        return self._arguments("feature_extractor", _FEATURES)

    def backbone(self) -> Backbone:
        return self._arguments("backbone", _BACKBONES)

    def head(self) -> ISTFTHead:
        return self._arguments("head", _HEADS)

    def mel_floor(self, stated: float | None, filterbank: Tensor | None = None) -> float:
        """The floor that a mel model was trained with, which is in its code and in no file.

        Unless it is stated, it is the fork's for a model that has the fork's options. People
        delete those to load the YAML in the `vocos` package, so the filterbank is evidence too:
        the package's triangles have peaks near 1, and the fork's have equal areas, far lower.
        """
        if stated is not None:
            if not isinstance(stated, float | int) or not 0 < stated < 1:
                raise RecipeError(
                    f"model.converter.mel_floor must lie between 0 and 1, as 1e-5 does, but is "
                    f"{stated!r}."
                )
            return float(stated)
        given = self.parts["feature_extractor"].init_args or {}
        has_fork_options = any(option in given for option in FORK_OPTIONS)
        has_equal_areas = filterbank is not None and filterbank.max() < 0.5
        return FORK_MEL_FLOOR if has_fork_options or has_equal_areas else PACKAGE_MEL_FLOOR

    def _arguments(self, name: str, classes: Mapping[str, type[_Arguments]]) -> _Arguments:
        class_path, given = self.parts[name].class_path, self.parts[name].init_args or {}
        if class_path not in classes:
            kind = "IMDCT heads are" if "IMDCT" in class_path else "That class is"
            raise CheckpointError(
                f"{self.origin} has the {name} {class_path}. {kind} not supported; use a model "
                f"whose {name} is {' or '.join(classes)}."
            )
        known = classes[class_path].__struct_fields__
        if unknown := [key for key in given if key not in known]:
            raise CheckpointError(
                f"{self.origin} gives the {name} {', '.join(unknown)}, which Vocos does not have: "
                f"it takes {', '.join(known)}. A fork's additions are not supported."
            )
        try:
            return read_record(given, classes[class_path], f"{name}.init_args")
        except msgspec.ValidationError as error:
            raise CheckpointError(f"In {self.origin}: {error}. Mend it there.") from error
