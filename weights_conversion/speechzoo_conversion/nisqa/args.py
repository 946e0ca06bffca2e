"""From a checkpoint's `args`, the original's training configuration, to our hyperparameters.

Its keys begin with their stage: `ms` is the mel spectrogram, `cnn` the framewise model, `td` and
`td_2` time dependency (`sa` for self-attention), and `pool` the pooling. `h` is a hidden size.
"""

import math
from collections.abc import Mapping

from speechzoo.errors import CheckpointError
from speechzoo_models.nisqa.config import (
    CnnConfig,
    FeedForwardConfig,
    FlattenConfig,
    LstmConfig,
    NisqaConfig,
    PoolingConfig,
    PoolingKind,
    SpectrogramConfig,
    TransformerConfig,
)

__all__ = ["Args", "read_config"]

_OUTPUTS = {
    "NISQA": ["mos"],
    "NISQA_DIM": ["mos", "noisiness", "discontinuity", "coloration", "loudness"],
}
_POOLINGS: dict[str, PoolingKind] = {
    "att": "attention",
    "avg": "mean",
    "max": "max",
    "last_step": "last",
    "last_step_bi": "ends",
}
_LOWEST_RATE = 1_000  # in hertz; a window that overflows the FFT even there is of no use
_POSITIONS = 3000  # rows in the original's table of position vectors


class Args:
    """A checkpoint's `args`. Each read checks the value, and names it if it cannot be used."""

    def __init__(self, values: Mapping[str, object], origin: str) -> None:
        self._values, self._origin = values, origin

    def get(self, name: str) -> object:
        return self._values.get(name)

    def number(self, name: str) -> float:
        value = self.get(name)
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise self.error(name, "a positive number")
        return value

    def count(self, name: str) -> int:
        value = self.number(name)
        if value != int(value):
            raise self.error(name, "a whole number")
        return int(value)

    def optional_count(self, name: str) -> int | None:
        return self.count(name) if self.get(name) else None

    def pair(self, name: str) -> tuple[int, int]:
        match self.get(name):
            case int(both) if both > 0:
                return both, both
            case [int(height), int(width)] if height > 0 and width > 0:
                return height, width
        raise self.error(name, "two positive whole numbers")

    def choice(self, name: str, *choices: str) -> str:
        value = self.get(name) or "skip"  # The original reads None as "skip".
        if value not in choices:
            raise self.error(name, f"one of {', '.join(choices)}")
        return str(value)

    def error(self, name: str, expected: str) -> CheckpointError:
        found = f"has {name}={self.get(name)!r}" if name in self._values else f"lacks {name}"
        return CheckpointError(
            f"{self._origin} {found} in its args, but that must be {expected}. "
            "Check that the original NISQA can run this checkpoint."
        )


def read_config(args: Args) -> NisqaConfig:
    segmented = args.get("ms_seg_length") is not None  # If not, each frame is a segment.
    stages = [_time_dependency(args, "td"), _time_dependency(args, "td_2")]
    return NisqaConfig(
        spectrogram=_spectrogram(args),
        segment_frames=args.count("ms_seg_length") if segmented else 1,
        segment_hop=args.count("ms_seg_hop_length") if segmented else 1,
        framewise=_framewise(args),
        time_dependency=[stage for stage in stages if stage is not None],
        pooling=_pooling(args),
        outputs=_OUTPUTS[args.choice("model", *_OUTPUTS)],
    )


def _spectrogram(args: Args) -> SpectrogramConfig:
    n_fft, window_seconds = args.count("ms_n_fft"), args.number("ms_win_length")
    lowest_rate = args.optional_count("ms_sr") or _LOWEST_RATE
    if int(window_seconds * lowest_rate) > n_fft:
        raise args.error("ms_win_length", f"in seconds, and fit into ms_n_fft={n_fft} samples")
    return SpectrogramConfig(
        n_fft=n_fft,
        hop_seconds=args.number("ms_hop_length"),
        window_seconds=window_seconds,
        n_mels=args.count("ms_n_mels"),
        f_max=None if args.get("ms_fmax") is None else args.number("ms_fmax"),
    )


def _framewise(args: Args) -> CnnConfig | FeedForwardConfig | FlattenConfig:
    kind = args.choice("cnn_model", "adapt", "standard", "dff", "skip")
    if kind == "dff":  # "deep feed-forward"
        return FeedForwardConfig(output_size=args.count("cnn_fc_out_h"))
    if kind == "skip":
        return FlattenConfig(output_size=args.optional_count("cnn_fc_out_h"))

    # The original pads by one whatever the kernel, so with any other its shapes do not add up.
    kernel = args.pair("cnn_kernel_size")
    if kernel not in ((3, 3), (3, 1)):
        raise args.error("cnn_kernel_size", "(3, 3) or (3, 1)")
    # `adapt` pools to stated sizes. `standard` halves each time, and is written for one input size.
    segment_size = (args.get("ms_n_mels"), args.get("ms_seg_length"))
    pool_sizes = None
    if kind == "adapt":
        pool_sizes = (args.pair("cnn_pool_1"), args.pair("cnn_pool_2"), args.pair("cnn_pool_3"))
    elif kernel != (3, 3) or segment_size != (48, 15):
        raise args.error("cnn_model", "adapt, unless kernels are 3x3 and segments 48 mels by 15")
    return CnnConfig(
        channels=(args.count("cnn_c_out_1"), args.count("cnn_c_out_2"), args.count("cnn_c_out_3")),
        kernel_size=kernel,
        pool_sizes=pool_sizes,
        output_size=args.optional_count("cnn_fc_out_h"),
    )


def _time_dependency(args: Args, stage: str) -> TransformerConfig | LstmConfig | None:
    kind = args.choice(stage, "self_att", "lstm", "skip")
    if kind == "self_att":
        return TransformerConfig(
            size=args.count(f"{stage}_sa_d_model"),
            heads=args.count(f"{stage}_sa_nhead"),
            layers=args.count(f"{stage}_sa_num_layers"),
            hidden_size=args.count(f"{stage}_sa_h"),
            positions=_POSITIONS if args.get(f"{stage}_sa_pos_enc") else 0,
        )
    if kind == "lstm":
        return LstmConfig(
            size=args.count(f"{stage}_lstm_h"),
            layers=args.count(f"{stage}_lstm_num_layers"),
            bidirectional=bool(args.get(f"{stage}_lstm_bidirectional")),
        )
    return None


def _pooling(args: Args) -> PoolingConfig:
    kind = _POOLINGS[args.choice("pool", *_POOLINGS)]
    hidden_size = args.optional_count("pool_att_h") if kind == "attention" else None
    return PoolingConfig(kind=kind, hidden_size=hidden_size)
