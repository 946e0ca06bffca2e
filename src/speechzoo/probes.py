"""Probes: the inputs on which a model is compared with its original, and their storage."""

import hashlib
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speechzoo.errors import BundleError, first_line

__all__ = ["Observation", "Probe"]

Observation = dict[str, Any]
"""Results by quantity (``scores``, ``lemmas``): arrays, JSON values, or lists of either."""

_INDEX = "index"
_ARRAY = "$array"


@dataclass(frozen=True)
class Probe:
    """One call, made alike to a task and to its reference.

    Attributes:
        name: Unique among a recipe's probes; shown in the report.
        call: Which method to run.
        inputs: Its arguments: arrays, JSON values, or lists of either.
    """

    name: str
    call: str
    inputs: Mapping[str, Any]


Case = tuple[Probe, Observation]
"""A probe with the answer that is expected of it."""


def save_cases(path: Path, cases: Sequence[Case]) -> None:
    """Write an ``.npz`` file: a JSON index, and each distinct array once."""
    arrays: dict[str, Any] = {}

    def store(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"a probe cannot hold {type(value).__name__}")
        content = f"{value.dtype}{value.shape}".encode() + value.tobytes()
        key = hashlib.sha256(content).hexdigest()[:16]
        arrays[key] = value
        return {_ARRAY: key}

    index = [
        {"name": probe.name, "call": probe.call, "inputs": dict(probe.inputs), "expected": expected}
        for probe, expected in cases
    ]
    arrays[_INDEX] = np.frombuffer(json.dumps(index, default=store).encode(), np.uint8)
    np.savez_compressed(path, **arrays)


def load_cases(path: Path) -> list[Case]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            index = json.loads(
                arrays[_INDEX].tobytes(),
                object_hook=lambda item: arrays[item[_ARRAY]] if _ARRAY in item else item,
            )
        return [(Probe(c["name"], c["call"], c["inputs"]), dict(c["expected"])) for c in index]
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise BundleError(
            "{path} holds no readable probes: {cause}. Export the bundle again.",
            path=path,
            cause=first_line(error),
        ) from error
