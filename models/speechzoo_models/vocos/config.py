"""The two kinds of features, as a recipe states them."""

from typing import Literal, NotRequired, TypedDict

Padding = Literal["center", "same"]

PACKAGE_MEL_FLOOR = 1e-7
"""That of the `vocos` package, for a recipe that states none."""


class MelConfig(TypedDict):
    """`scale`, `norm`, `f_min`, `f_max` and `window` only describe the stored constants."""

    n_fft: int
    padding: Padding
    floor: NotRequired[float]
    scale: str
    norm: str | None
    f_min: float | str
    f_max: float | str
    window: str


class CodecConfig(TypedDict):
    """EnCodec's codes.

    Attributes:
        bandwidths: In kbps, by id.
        codebooks: How many each bandwidth uses.
        conditions: Rows of each adaptive norm, or None for plain norms.
    """

    bandwidths: list[float]
    codebooks: list[int]
    codebook_size: int
    conditions: int | None
