"""What a converter gives the pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from speechzoo.records import Record
from speechzoo_models.graph import Network

__all__ = ["Conversion"]


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """An original in our terms. A converter is ``convert(sources, **options) -> Conversion``.

    Attributes:
        original: The file or folder that the reference is given.
        hyperparameters: The network's arguments, as the checkpoint states them (a record, or JSON).
        state_dict: Loaded strictly into the network.
        settings: What the task and the probes need to know (a record, or JSON).
        assets: Further files of the bundle, by name.
        notes: Facts about this conversion for the report and the card (JSON values).
        network: A finished network, for the rare one that a recipe cannot build.
        released: Whether these are the makers' released weights, if the converter knows better
            than the recipe's checksums do.
    """

    original: Path
    hyperparameters: Mapping[str, Any] | Record = field(default_factory=dict)
    state_dict: Mapping[str, Tensor] = field(default_factory=dict)
    settings: Mapping[str, Any] | Record = field(default_factory=dict)
    assets: Mapping[str, bytes] = field(default_factory=dict)
    notes: Mapping[str, object] = field(default_factory=dict)
    network: Network | None = None
    released: bool | None = None
