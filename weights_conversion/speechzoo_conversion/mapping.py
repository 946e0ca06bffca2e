"""Table-driven renaming of tensors: each one is used, or dropped with a reason."""

from collections.abc import Mapping

from torch import Tensor, nn

from speechzoo.originals.mapping import Drop, Rename, check_fit, remap

__all__ = ["Drop", "Rename", "load_strictly", "remap"]


def load_strictly(
    module: nn.Module, state: Mapping[str, Tensor], origin: str = "The checkpoint"
) -> None:
    """Load every tensor, or name those that are missing, left over, misshapen or not finite."""
    check_fit(
        found={key: tensor.shape for key, tensor in state.items()},
        wanted={key: tensor.shape for key, tensor in module.state_dict().items()},
        not_finite=[key for key, tensor in state.items() if not tensor.isfinite().all()],
        origin=origin,
    )
    module.load_state_dict(state)
