"""Table-driven renaming of tensors: each one is used, or dropped with a reason."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from speechzoo.bundle.session import Array
from speechzoo.originals.mapping import Drop, Rename, check_fit, remap

if TYPE_CHECKING:
    from torch import Tensor, nn

__all__ = ["Drop", "Rename", "load_strictly", "remap"]


def load_strictly(
    module: "nn.Module", state: Mapping[str, "Array | Tensor"], origin: str = "The checkpoint"
) -> None:
    """Load every tensor, or name those that are missing, left over, misshapen or not finite."""
    import torch  # here, so that a ready model's converter can import this file

    tensors = {
        key: value if isinstance(value, torch.Tensor) else torch.from_numpy(value.copy())
        for key, value in state.items()
    }
    check_fit(
        found={key: tensor.shape for key, tensor in tensors.items()},
        wanted={key: tensor.shape for key, tensor in module.state_dict().items()},
        not_finite=[key for key, tensor in tensors.items() if not tensor.isfinite().all()],
        origin=origin,
    )
    module.load_state_dict(tensors)
