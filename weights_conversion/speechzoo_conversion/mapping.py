"""Table-driven renaming of tensors: each one is used, or dropped with a reason."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from speechzoo.errors import CheckpointError

__all__ = ["Drop", "Rename", "load_strictly", "remap"]


@dataclass(frozen=True)
class Rename:
    r"""Keys that match ``pattern`` whole become ``target``, which may refer to groups (``\1``)."""

    pattern: str
    target: str = r"\g<0>"
    transform: Callable[[Tensor], Tensor] | None = None


@dataclass(frozen=True)
class Drop:
    """Keys that match ``pattern`` whole play no part in inference, for the stated reason."""

    pattern: str
    reason: str


def remap(
    state: Mapping[str, Tensor], rules: Sequence[Rename | Drop], origin: str = "The checkpoint"
) -> dict[str, Tensor]:
    """Apply the first matching rule to each tensor. One that matches none is an error."""
    result: dict[str, Tensor] = {}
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


def load_strictly(
    module: nn.Module, state: Mapping[str, Tensor], origin: str = "The checkpoint"
) -> None:
    """Load every tensor, or name those that are missing, left over, misshapen or not finite."""
    wanted = module.state_dict()
    faults = {
        "lacks": [key for key in wanted if key not in state],
        "has left over": [key for key in state if key not in wanted],
        "has the wrong shape for": [
            f"{key} ({list(state[key].shape)}, expected {list(tensor.shape)})"
            for key, tensor in wanted.items()
            if key in state and state[key].shape != tensor.shape
        ],
        "has NaN or infinity in": [key for key in state if not state[key].isfinite().all()],
    }
    if found := [f"{fault} {_some(keys)}" for fault, keys in faults.items() if keys]:
        raise CheckpointError(
            f"{origin} does not fit its configuration: it {'; it '.join(found)}. "
            "Check that the weights and the configuration belong together."
        )
    module.load_state_dict(state)


def _some(keys: Collection[str], most: int = 4) -> str:
    more = f" and {len(keys) - most} more" if len(keys) > most else ""
    return ", ".join(list(keys)[:most]) + more
