"""What a converter gives the pipeline. A ready model reads this too, so it imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from speechzoo.bundle.manifest import GraphInfo
from speechzoo.bundle.session import Array
from speechzoo.records import Record
from speechzoo_conversion.mapping import Drop, Rename

if TYPE_CHECKING:
    from torch import Tensor

    from speechzoo_models.graph import Network

__all__ = ["Architecture", "Conversion"]


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """An original in our terms. A converter is ``convert(sources, **options) -> Conversion``.

    Attributes:
        original: The file or folder that the reference is given.
        hyperparameters: The network's arguments, as the checkpoint states them (a record, or JSON).
        state_dict: Loaded strictly into the network. Arrays, if a ready model is to use them.
        settings: What the task and the probes need to know (a record, or JSON).
        assets: Further files of the bundle, by name.
        notes: Facts about this conversion for the report and the card (JSON values).
        part_files: For a network whose one argument is its `parts`: the file that each is from.
        graphs: From an `Architecture.adopter`: finished graphs, whose files are among `assets`.
        network: A finished network, for the rare one that a recipe cannot build.
        released: Whether these are the authors' released weights, if the converter knows better
            than the recipe's checksums do.
    """

    original: Path
    hyperparameters: Mapping[str, object] | Record = field(default_factory=dict)
    state_dict: Mapping[str, "Array | Tensor"] = field(default_factory=dict)
    settings: Mapping[str, object] | Record = field(default_factory=dict)
    assets: Mapping[str, bytes] = field(default_factory=dict)
    notes: Mapping[str, object] = field(default_factory=dict)
    part_files: Mapping[str, Path] = field(default_factory=dict)
    graphs: Mapping[str, GraphInfo] = field(default_factory=dict)
    network: "Network | None" = None
    released: bool | None = None

    def state_of(self, part: str) -> Mapping[str, "Array | Tensor"]:
        """One part's tensors, by their names within it."""
        prefix, items = f"{part}.", self.state_dict.items()
        return {key.removeprefix(prefix): value for key, value in items if key.startswith(prefix)}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What a converter would find in the released files, stated without opening them.

    A recipe's ``blueprint`` names a function ``architecture(**options) -> Architecture``. The
    fields that `Conversion` also has mean the same.

    Attributes:
        rules: Leave them out, and a ready model runs the recipe's converter, which must then need
            no torch. For one that does, give its table, which may only rename and drop.
        tensors_key: For `rules`: where the state dict lies, in a file that holds more than that.
        parts: In place of `hyperparameters`, for a network whose one argument is its `parts`: the
            arguments of each part that the converter may find, with `OPEN` for any size from 1 up.
        catalogue: For a model in several languages: the path of its `tasks.catalogues.Catalogue`.
        adopter: For a model that runs its authors' own ONNX file: the path of the converter that
            checks it and hands it on. The blueprint then has no graphs, and `changes` of its own.
        carried: For `rules`: which of the recipe's files hold tensors too, beside the first.
    """

    hyperparameters: Mapping[str, object] | Record = field(default_factory=dict)
    rules: Sequence[Rename | Drop] = ()
    settings: Mapping[str, object] | Record = field(default_factory=dict)
    assets: Mapping[str, bytes] = field(default_factory=dict)
    notes: Mapping[str, object] = field(default_factory=dict)
    tensors_key: str | None = None
    carried: Sequence[str] = ()
    parts: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    catalogue: str | None = None
    adopter: str | None = None
    changes: Sequence[str] = ()
