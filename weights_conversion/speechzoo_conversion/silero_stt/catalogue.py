"""Silero's catalogue of STT releases. It gives addresses, but no checksums."""

from collections.abc import Mapping
from typing import TypeVar

from speechzoo.errors import RecipeError

_T = TypeVar("_T")

CHECKSUM_NOTE = "none is known for Silero STT; the manifest has the one that was seen"
SAMPLE_RATE = 16_000
MIN_SAMPLES = 12800  # Silero's `prepare_model_input` appends zeros up to this length

_ADDRESS = "https://models.silero.ai/models/{lang}/{name}"

# The float TorchScript files of https://github.com/snakers4/silero-models/blob/d935534/models.yml,
# by language, version and size. A version's first size is its default.
RELEASES = {
    "en": {
        "v6": {"standard": "en_v6.jit", "xlarge": "en_v6_xlarge.jit"},
        "v5": {"standard": "en_v5.jit", "xlarge": "en_v5_xlarge.jit"},
        "v4_0": {"large": "en_v4_0_jit_large.model"},
        "v3": {
            "standard": "en_v3_jit.model",
            "xsmall": "en_v3_jit_xsmall.model",
            "large": "en_v3_jit_large.model",
            "skip": "en_v3_jit_skips.model",
        },
        "v2": {"standard": "en_v2_jit.model"},
        "v1": {"standard": "en_v1_jit.model"},
    },
    "de": {
        "v4": {"large": "de_v4_large.jit"},
        "v3": {"large": "de_v3_large.jit"},
        "v1": {"standard": "de_v1_jit.model"},
    },
    "es": {"v1": {"standard": "es_v1_jit.model"}},
    "ua": {"v3": {"standard": "ua_v3_jit.model"}, "v1": {"standard": "ua_v1_jit.model"}},
}
_LATEST = {"en": "v6", "de": "v1", "es": "v1", "ua": "v3"}  # what Silero calls so; for de, not v4


def find_release(lang: str, version: str | int, size: str | None) -> tuple[str, str]:
    """A release's file name and address."""
    versions = _choose(RELEASES, lang, "language", "model.lang")
    version = _LATEST[lang] if version == "latest" else f"v{str(version).removeprefix('v')}"
    sizes = _choose(versions, version, f"{lang} version", "model.version")
    name = _choose(sizes, size or next(iter(sizes)), f"{lang} {version} size", "model.size")
    return name, address_of(lang, name)


def address_of(lang: str, name: str) -> str:
    return _ADDRESS.format(lang=lang, name=name)


def _choose(table: Mapping[str, _T], key: str, what: str, option: str) -> _T:
    if key in table:
        return table[key]
    problem = f"Silero STT has no {what} {key!r}"
    if "q" in str(key).split("_"):
        problem += " that can be converted. Quantised files are not supported; use the float one"
    raise RecipeError(f"{problem}. Set {option} to one of: {', '.join(table)}.")
