"""Running a recipe's converter, and building its network from the result."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from speechzoo.bundle import hash_file
from speechzoo.errors import CheckpointError, RecipeError, first_line
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.sources import Sources
from speechzoo_models.graph import Network
from speechzoo_pipeline.recipes import Job, recipes_pinning

OPEN = "???"


@dataclass(frozen=True)
class Converted:
    """A job's original in our terms.

    Attributes:
        recipe: The job's recipe with the network's open values filled in.
        files: The SHA-256 and address of each original file.
        released: Whether those files are the makers' released weights.
    """

    conversion: Conversion
    network: Network
    recipe: dict[str, Any]
    files: dict[str, dict[str, Any]]
    released: bool

    @property
    def checksums(self) -> list[str]:
        return checksums(self.files)


def checksums(files: dict[str, dict[str, Any]]) -> list[str]:
    """What identifies an original, whatever its files are called."""
    return sorted({file["sha256"] for file in files.values()})


def convert(job: Job, precision: str = "fp32") -> Converted:
    try:
        return _convert(job, precision)
    except CheckpointError as error:
        if job.checkpoint is not None and job.checkpoint.is_file():
            owners = recipes_pinning(hash_file(job.checkpoint))
            if owners and job.recipe["name"] not in owners:
                raise CheckpointError(
                    f"{job.checkpoint} is the released checkpoint of {owners[0]}, and does not fit "
                    f"{job.recipe['name']}. Export it with model={owners[0]}."
                ) from error
        raise


def _convert(job: Job, precision: str) -> Converted:
    source = job.recipe["source"]
    sources = Sources(job.recipe["family"], source.get("files"), job.checkpoint)
    conversion: Conversion = job.part("converter")(sources)
    if not sources.used and conversion.original.is_file():
        sources.use(conversion.original)

    network, build = conversion.network, job.part("network")
    origin = conversion.original.name
    if network is None:
        arguments = _fill(build.keywords, plain(conversion.hyperparameters), "network", origin)
        try:
            network = build.func(**arguments)
        except (TypeError, ValueError) as error:
            raise CheckpointError(
                f"The network for {origin} cannot be built: {first_line(error)}."
            ) from error
        load_strictly(network, conversion.state_dict, origin)
        block = {"_target_": job.recipe["network"]["_target_"], **arguments}
    else:
        target = f"{type(network).__module__}.{type(network).__qualname__}"
        block = {"_target_": target, **plain(conversion.hyperparameters)}
    network.eval().requires_grad_(False)
    if precision == "fp16":
        _round_to_half(network)

    released = _is_released(job, sources) if conversion.released is None else conversion.released
    return Converted(conversion, network, job.recipe | {"network": block}, sources.used, released)


def plain(values: Any) -> Any:
    """The values as a manifest will hold them: tuples become lists, keys become text."""
    return json.loads(json.dumps(dict(values), allow_nan=False))


def _fill(stated: Any, found: Any, key: str, origin: str) -> Any:
    """The recipe's values, with the open ones taken from the checkpoint."""
    if isinstance(stated, dict) and isinstance(found, dict):
        filled = dict(found)
        for name, value in stated.items():
            if name in found:
                filled[name] = _fill(value, found[name], f"{key}.{name}", origin)
            elif value == OPEN:
                raise RecipeError(f"{origin} does not state {name}. Set model.{key}.{name}=VALUE.")
            else:
                filled[name] = value
        return filled
    if stated != OPEN and stated != found:
        raise CheckpointError(
            f"The recipe states model.{key}={stated!r}, but {origin} has {found!r}. Use a recipe "
            f"that fits, or read the value from the checkpoint with 'model.{key}={OPEN}'."
        )
    return found


def _round_to_half(network: Network) -> None:
    """Round the weights, which the exporter can then store as float16 without further loss."""
    for parameter in network.parameters():
        if parameter.dtype == torch.float32 and (half := parameter.half()).isfinite().all():
            parameter.copy_(half)


def _is_released(job: Job, sources: Sources) -> bool:
    """A user's checkpoint counts as released only if it is, byte for byte, the pinned one."""
    if not job.recipe["source"].get("released"):
        return False
    if job.checkpoint is None:
        return True
    pinned = {file["sha256"] for file in sources.files.values() if file.get("sha256")}
    return bool(pinned) and pinned <= set(checksums(sources.used))
