"""The hyperparameters of a single-ended NISQA: the kind and sizes of each stage."""

from typing import Literal

from msgspec import Struct

__all__ = [
    "CnnConfig",
    "FeedForwardConfig",
    "FlattenConfig",
    "LstmConfig",
    "NisqaConfig",
    "PoolingConfig",
    "PoolingKind",
    "SpectrogramConfig",
    "TransformerConfig",
]

Size = tuple[int, int]
"""In mel bands and frames."""

PoolingKind = Literal["attention", "mean", "max", "last", "ends"]


class _Config(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SpectrogramConfig(_Config, frozen=True):
    n_fft: int  # in samples, whatever the rate
    hop_seconds: float  # rounded down to whole samples
    window_seconds: float  # likewise
    n_mels: int
    f_max: float | None  # where the bands end; None follows the Nyquist frequency


class CnnConfig(_Config, frozen=True, tag_field="kind", tag="cnn"):
    channels: tuple[int, int, int]  # of the first convolution, the second, and the other four
    kernel_size: Size
    pool_sizes: tuple[Size, Size, Size] | None  # after each pooling; None halves a 48 x 15 segment
    output_size: int | None  # of a closing linear layer, if there is one


class FeedForwardConfig(_Config, frozen=True, tag_field="kind", tag="feed_forward"):
    output_size: int


class FlattenConfig(_Config, frozen=True, tag_field="kind", tag="flatten"):
    output_size: int | None  # of a linear layer, if there is one


class TransformerConfig(_Config, frozen=True, tag_field="kind", tag="transformer"):
    size: int
    heads: int
    layers: int
    hidden_size: int
    positions: int  # rows in the table of position vectors, which bounds the length; 0 for none


class LstmConfig(_Config, frozen=True, tag_field="kind", tag="lstm"):
    size: int
    layers: int
    bidirectional: bool


class PoolingConfig(_Config, frozen=True):
    kind: PoolingKind
    hidden_size: int | None  # for attention, the hidden layer of the network that weighs segments


class NisqaConfig(_Config, frozen=True):
    spectrogram: SpectrogramConfig
    segment_frames: int
    segment_hop: int  # frames from one segment to the next
    framewise: CnnConfig | FeedForwardConfig | FlattenConfig
    time_dependency: list[TransformerConfig | LstmConfig]  # none, one or two
    pooling: PoolingConfig
    outputs: list[str]  # each has a pooling of its own
