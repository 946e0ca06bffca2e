"""What a Vocos bundle's manifest says of its features and frames."""

from typing import Annotated, Literal

from msgspec import Meta

from speechzoo.records import Record

Count = Annotated[int, Meta(gt=0)]
Padding = Literal["center", "same"]


class MelSettings(Record, frozen=True):
    """A mel convention. `custom` marks stored constants that follow none that we know.

    Attributes:
        floor: The least magnitude before the logarithm. Bundles that state none have 1e-7.
    """

    n_fft: Count
    padding: Padding
    scale: Literal["htk", "slaney", "custom"]
    norm: Literal["slaney", "custom"] | None
    f_min: float | Literal["custom"]
    f_max: float | Literal["custom"]
    window: Literal["periodic hann", "custom"]
    floor: Annotated[float, Meta(gt=0)] = 1e-7


class CodecSettings(Record, frozen=True):
    """EnCodec's codes.

    Attributes:
        bandwidths: In kbps, by id.
        codebooks: How many each bandwidth uses.
        conditions: Rows of each adaptive norm, or None for plain norms.
    """

    bandwidths: Annotated[list[float], Meta(min_length=1)]
    codebooks: list[Count]
    codebook_size: Count
    conditions: Count | None

    def __post_init__(self) -> None:
        if len(self.codebooks) != len(self.bandwidths):
            raise ValueError("Expected a number of `codebooks` for each of the `bandwidths`")


class VocosSettings(Record, frozen=True):
    """A mel model has `mel`, and an EnCodec model `codec`.

    Attributes:
        n_fft: With `padding`, of the inverse STFT. The features have their own.
        reach: How many frames the backbone looks ahead.
    """

    sample_rate: Count
    input_channels: Count
    n_fft: Count
    hop_length: Count
    padding: Padding
    mel: MelSettings | None
    codec: CodecSettings | None
    reach: Count

    def __post_init__(self) -> None:
        if (self.mel is None) == (self.codec is None):
            raise ValueError("Expected exactly one of `mel` and `codec`")
