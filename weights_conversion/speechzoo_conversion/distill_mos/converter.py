"""A Distill-MOS checkpoint under our names."""

from speechzoo.originals.checkpoints import read_tensors
from speechzoo.originals.mapping import Rename, remap
from speechzoo.tasks.quality.settings import QualitySettings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.sources import Sources

__all__ = ["architecture", "convert"]

_SETTINGS = QualitySettings(name="", outputs=["mos"], resample_to=16_000, max_seconds=600)

_BACK = r"transformer_pool_attn\."
_RULES = [
    # The original numbers its convolutions and their activations together.
    *(Rename(rf"cnn\.cnn\.{2 * index}\.(.+)", rf"encoder.convs.{index}.\1") for index in range(6)),
    Rename(rf"{_BACK}norm_input\.(.+)", r"encoder.norms.0.\1"),
    Rename(rf"{_BACK}transformer\.norm\.(.+)", r"encoder.norms.1.\1"),
    Rename(rf"{_BACK}transformer\.linear_proj\.(.+)", r"encoder.projection.\1"),
    Rename(rf"{_BACK}transformer\.position_encoding\.pe", "positions"),
    Rename(r".+\.(layers\..+\.in_proj)_(weight|bias)", r"\1.\2"),
    Rename(rf"{_BACK}transformer\.transformer_encoder\.(layers\..+)", r"\1"),
    Rename(rf"{_BACK}norm_trans\.(.+)", r"norm.\1"),
    Rename(rf"{_BACK}pool\.linear1\.(.+)", r"pooling.hidden.\1"),
    Rename(rf"{_BACK}pool\.linear2\.(.+)", r"pooling.attention.\1"),
    Rename(rf"{_BACK}pool\.linear3\.(.+)", r"pooling.output.\1"),
]


def convert(sources: Sources) -> Conversion:
    path = sources.original()
    tensors = remap(read_tensors(path, "model"), _RULES, path.name)
    return Conversion(original=path, state_dict=tensors, settings=_SETTINGS)


def architecture() -> Architecture:
    return Architecture(hyperparameters={}, settings=_SETTINGS)
