"""NISQA checkpoints, released or written by the original's trainer, in our terms.

A checkpoint holds `args`, the whole training configuration, and `model_state_dict`. The trainer
adds its optimiser's state and tables of results, which are read as inert data and left alone.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from speechzoo.errors import CheckpointError
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torch_files import read_torch_file

__all__ = ["convert"]

_OUTPUTS = {
    "NISQA": ["mos"],
    "NISQA_DIM": ["mos", "noisiness", "discontinuity", "coloration", "loudness"],
}
_POOLINGS = {
    "att": "attention",
    "avg": "mean",
    "max": "max",
    "last_step": "last",
    "last_step_bi": "ends",
}
_LOWEST_RATE = 1_000
_POSITIONS = 3000  # rows in the original's table of position vectors

# The longest clip that is scored whole, which keeps a call within 2 GB and a few seconds.
_MAX_SECONDS = 300
_MAX_SEGMENTS = 12_000
_MAX_ATTENTION_VALUES = 7_500**2


class _Args:
    """A checkpoint's `args`. Each read checks the value, and names it if it cannot be used."""

    def __init__(self, values: Mapping[str, Any], origin: str) -> None:
        self.values, self.origin = values, origin

    def refuse(self, name: str, expected: str) -> CheckpointError:
        found = f"has {name}={self.values[name]!r}" if name in self.values else f"lacks {name}"
        return CheckpointError(
            f"{self.origin} {found} in its args, but that must be {expected}. "
            "Check that the original NISQA can run this checkpoint."
        )

    def number(self, name: str) -> float:
        value = self.values.get(name)
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise self.refuse(name, "a positive number")
        return value

    def count(self, name: str) -> int:
        if self.number(name) % 1:
            raise self.refuse(name, "a whole number")
        return int(self.values[name])

    def optional_count(self, name: str) -> int | None:
        return self.count(name) if self.values.get(name) else None

    def pair(self, name: str) -> list[int]:
        match self.values.get(name):
            case int(both) if both > 0:
                return [both, both]
            case [int(height), int(width)] if height > 0 and width > 0:
                return [height, width]
        raise self.refuse(name, "two positive whole numbers")

    def choice(self, name: str, *choices: str) -> str:
        value = self.values.get(name) or "skip"
        if value not in choices:
            raise self.refuse(name, f"one of {', '.join(choices)}")
        return str(value)


def convert(sources: Sources) -> Conversion:
    """Read any single-ended checkpoint."""
    path = sources.original()
    args, state = _read(path)
    segmented = args.values.get("ms_seg_length") is not None  # else each frame is a segment
    network: dict[str, Any] = {
        "spectrogram": _spectrogram(args),
        "segment_frames": args.count("ms_seg_length") if segmented else 1,
        "segment_hop": args.count("ms_seg_hop_length") if segmented else 1,
        "framewise": _framewise(args),
        "time_dependency": [s for name in ("td", "td_2") if (s := _time_dependency(args, name))],
        "pooling": _pooling(args),
        "outputs": _OUTPUTS[args.choice("model", *_OUTPUTS)],
    }
    return Conversion(
        original=path,
        hyperparameters=network,
        state_dict=remap(state, _rules(args, network), path.name),
        settings=_settings(args, network),
    )


def _read(path: Path) -> tuple[_Args, Mapping[str, Tensor]]:
    contents = read_torch_file(path)
    match contents:
        case {"args": {"model": "NISQA_DE"}}:
            raise CheckpointError(
                f"{path} is a double-ended NISQA (NISQA_DE), which compares a clip with its clean "
                "reference. Only single-ended checkpoints (NISQA, NISQA_DIM) can be exported; "
                "run this one with the original."
            )
        case {"args": {}, "model_state_dict": {**state}} if all(
            isinstance(key, str) and isinstance(value, Tensor) for key, value in state.items()
        ):
            return _Args(contents["args"], path.name), contents["model_state_dict"]
    raise CheckpointError(
        f"{path} is not a NISQA checkpoint, which holds `args` and `model_state_dict`. "
        "Check that model= names the checkpoint's family."
    )


def _spectrogram(args: _Args) -> dict[str, Any]:
    n_fft, window = args.count("ms_n_fft"), args.number("ms_win_length")
    if int(window * (args.optional_count("ms_sr") or _LOWEST_RATE)) > n_fft:
        raise args.refuse("ms_win_length", f"in seconds, and fit into ms_n_fft={n_fft} samples")
    return {
        "n_fft": n_fft,
        "hop_seconds": args.number("ms_hop_length"),
        "window_seconds": window,
        "n_mels": args.count("ms_n_mels"),
        "f_max": None if args.values.get("ms_fmax") is None else args.number("ms_fmax"),
    }


def _framewise(args: _Args) -> dict[str, Any]:
    kind = args.choice("cnn_model", "adapt", "standard", "dff", "skip")
    if kind == "dff":
        return {"kind": "feed_forward", "output_size": args.count("cnn_fc_out_h")}
    if kind == "skip":
        return {"kind": "flatten", "output_size": args.optional_count("cnn_fc_out_h")}
    # The original pads by one whatever the kernel, so with any other its shapes do not add up.
    kernel = args.pair("cnn_kernel_size")
    if kernel not in ([3, 3], [3, 1]):
        raise args.refuse("cnn_kernel_size", "(3, 3) or (3, 1)")
    segment = args.values.get("ms_n_mels"), args.values.get("ms_seg_length")
    if kind == "standard" and (segment, kernel) != ((48, 15), [3, 3]):
        raise args.refuse("cnn_model", "adapt, unless kernels are 3x3 and segments 48 mels by 15")
    return {
        "kind": "cnn",
        "channels": [args.count(f"cnn_c_out_{i}") for i in (1, 2, 3)],
        "kernel_size": kernel,
        "pool_sizes": [args.pair(f"cnn_pool_{i}") for i in (1, 2, 3)] if kind == "adapt" else None,
        "output_size": args.optional_count("cnn_fc_out_h"),
    }


def _time_dependency(args: _Args, name: str) -> dict[str, Any] | None:
    kind = args.choice(name, "self_att", "lstm", "skip")
    if kind == "self_att":
        return {
            "kind": "transformer",
            "size": args.count(f"{name}_sa_d_model"),
            "heads": args.count(f"{name}_sa_nhead"),
            "layers": args.count(f"{name}_sa_num_layers"),
            "hidden_size": args.count(f"{name}_sa_h"),
            "positions": _POSITIONS if args.values.get(f"{name}_sa_pos_enc") else 0,
        }
    if kind == "lstm":
        return {
            "kind": "lstm",
            "size": args.count(f"{name}_lstm_h"),
            "layers": args.count(f"{name}_lstm_num_layers"),
            "bidirectional": bool(args.values.get(f"{name}_lstm_bidirectional")),
        }
    return None


def _pooling(args: _Args) -> dict[str, Any]:
    kind = _POOLINGS[args.choice("pool", *_POOLINGS)]
    hidden_size = args.optional_count("pool_att_h") if kind == "attention" else None
    return {"kind": kind, "hidden_size": hidden_size}


def _rules(args: _Args, network: Mapping[str, Any]) -> list[Rename]:
    """Every tensor is used. The original numbers its layers from 1, and we from 0."""
    if network["framewise"]["kind"] == "cnn":
        framewise = {"fc": "linear", "fc_out": "linear"}
        framewise |= {f"conv{i + 1}": f"blocks.{i}.conv" for i in range(6)}
        framewise |= {f"bn{i + 1}": f"blocks.{i}.norm" for i in range(6)}
    else:
        framewise = {"bn": "norm", "bn1": "norm", "linear": "linear"}
        framewise |= {f"lin{i + 1}": f"linears.{i}" for i in range(4)}
        framewise |= {f"bn{i + 2}": f"norms.{i}" for i in range(4)}
    rules = [Rename(rf"cnn\.model\.{a}\.(\w+)", rf"framewise.{b}.\1") for a, b in framewise.items()]

    skipped = args.choice("td", "self_att", "lstm", "skip") == "skip"
    for old, index in (("time_dependency", 0), ("time_dependency_2", 0 if skipped else 1)):
        new = f"time_dependency.{index}"
        rules += [
            Rename(rf"{old}\.model\.pos_encoder\.pe", f"{new}.positions.weight", _without_batch),
            Rename(rf"{old}\.model\.(.+)", rf"{new}.\1"),
        ]

    head = {"linear": "linear", "linear1": "pool.score", "linear2": "linear"}
    if network["pooling"]["hidden_size"]:
        head = {"linear1": "pool.hidden", "linear2": "pool.score", "linear3": "linear"}
    for old, new in head.items():
        rules += [
            Rename(rf"pool\.model\.{old}\.(\w+)", rf"heads.0.{new}.\1"),
            Rename(rf"pool_layers\.(\d)\.model\.{old}\.(\w+)", rf"heads.\1.{new}.\2"),
        ]
    return rules


def _without_batch(table: Tensor) -> Tensor:
    return table.reshape(len(table), -1)


def _settings(args: _Args, network: Mapping[str, Any]) -> dict[str, Any]:
    """What the task needs in order to check a clip before the graph sees it."""
    spectrogram = network["spectrogram"]
    segments = float(_MAX_SEGMENTS)
    for stage in network["time_dependency"]:
        if stage["kind"] == "transformer":
            segments = min(segments, math.sqrt(_MAX_ATTENTION_VALUES / stage["heads"]))
            if stage["positions"]:
                # A hard limit, so leave room for a hop that rounds down to whole samples.
                segments = min(segments, 0.95 * stage["positions"])
    seconds = segments * network["segment_hop"] * spectrogram["hop_seconds"]
    return {
        "name": str(args.values.get("name") or "NISQA"),
        "outputs": network["outputs"],
        "resample_to": args.optional_count("ms_sr"),
        "n_fft": spectrogram["n_fft"],
        "hop_seconds": spectrogram["hop_seconds"],
        "window_seconds": spectrogram["window_seconds"],
        "segment_frames": network["segment_frames"],
        "segment_hop": network["segment_hop"],
        "max_seconds": min(_MAX_SECONDS, math.floor(round(seconds, 6))),
    }
