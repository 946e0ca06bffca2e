"""Table-driven renaming of tensors: each one is used, or dropped with a reason."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from speechzoo.errors import CheckpointError

_Tensor = TypeVar("_Tensor")
Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Rename:
    r"""Keys that match ``pattern`` whole become ``target``, which may refer to groups (``\1``).

    A family with a blueprint has no ``transform``: its network does the arithmetic on weights.
    """

    pattern: str
    target: str = r"\g<0>"
    transform: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class Drop:
    """Keys that match ``pattern`` whole play no part in inference, for the stated reason."""

    pattern: str
    reason: str


def remap(
    state: Mapping[str, _Tensor], rules: Sequence[Rename | Drop], origin: str = "The checkpoint"
) -> dict[str, _Tensor]:
    """Apply the first matching rule to each tensor. One that matches none is an error."""
    result: dict[str, _Tensor] = {}
    unknown = []
    for key, tensor in state.items():
        for rule in rules:
            if match := re.fullmatch(rule.pattern, key):
                if isinstance(rule, Rename):
                    target = match.expand(rule.target)
                    if target in result:
                        raise CheckpointError(f"{origin} holds {target} twice, once as {key}.")
                    result[target] = rule.transform(tensor) if rule.transform else tensor
                break
        else:
            unknown.append(key)
    if unknown:
        raise CheckpointError(
            f"{origin} holds tensors that this recipe does not know: {_some(unknown)}. "
            "Check that model= names the checkpoint's family."
        )
    return result


def check_fit(found: Shapes, wanted: Shapes, not_finite: Sequence[str], origin: str) -> None:
    """Name the tensors that are missing, left over, misshapen or not finite."""
    faults = {
        "lacks": [key for key in wanted if key not in found],
        "has left over": [key for key in found if key not in wanted],
        "has the wrong shape for": [
            f"{key} ({list(found[key])}, expected {list(shape)})"
            for key, shape in wanted.items()
            if key in found and list(found[key]) != list(shape)
        ],
        "has NaN or infinity in": not_finite,
    }
    if named := [f"{fault} {_some(keys)}" for fault, keys in faults.items() if keys]:
        raise CheckpointError(
            f"{origin} does not fit its configuration: it {'; it '.join(named)}. "
            "Check that the weights and the configuration belong together."
        )


def _some(keys: Collection[str], most: int = 4) -> str:
    more = f" and {len(keys) - most} more" if len(keys) > most else ""
    return ", ".join(list(keys)[:most]) + more
