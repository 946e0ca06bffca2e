"""Running a recipe's converter, and building its network from the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from speechzoo.bundle.blueprint import OPEN
from speechzoo.bundle.recipe import Origin, Precision, Recipe
from speechzoo.errors import CheckpointError, RecipeError, first_line
from speechzoo.files import hash_file
from speechzoo.records import Json, Record, plain
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.sources import Sources
from speechzoo_models.graph import Network
from speechzoo_pipeline.recipes import Job, recipes_pinning


@dataclass(frozen=True)
class Converted:
    """A job's original in our terms.

    Attributes:
        recipe: The job's recipe with the network's open values filled in.
        origin: The original files that were used, and whether they are the released weights.
    """

    conversion: Conversion
    network: Network
    recipe: Recipe
    origin: Origin

    @property
    def released(self) -> bool:
        return self.origin.released

    @property
    def checksums(self) -> list[str]:
        return self.origin.checksums


def convert(job: Job, precision: Precision = "fp32") -> Converted:
    """Read the original's files, and build the network with their weights in it."""
    try:
        return _convert(job, precision)
    except CheckpointError as error:
        # A likely cause has a better message: the file is another recipe's released checkpoint.
        if job.checkpoint is not None and job.checkpoint.is_file():
            owners = recipes_pinning(hash_file(job.checkpoint))
            if owners and job.recipe.name not in owners:
                raise CheckpointError(
                    "{path} is the released checkpoint of {owner}, and does not fit {name}. "
                    "Export it with model={owner}.",
                    path=job.checkpoint,
                    owner=owners[0],
                    name=job.recipe.name,
                ) from error
        raise


def _convert(job: Job, precision: Precision) -> Converted:
    sources = Sources(job.recipe.family, job.recipe.source.files, job.checkpoint)
    conversion: Conversion = job.part("converter")(sources)
    if not sources.used and conversion.original.is_file():
        sources.use(conversion.original)  # so that the manifest has its checksum

    file_name = conversion.original.name
    if conversion.network is None:
        network, block = build_network(job, conversion.hyperparameters, file_name, precision)
        _load(network, conversion)
    else:
        network = conversion.network
        _prepare(network, precision)
        target = f"{type(network).__module__}.{type(network).__qualname__}"
        block = {"_target_": target, **plain(conversion.hyperparameters)}

    recipe = replace(job.recipe, network=block)
    return Converted(conversion, network, recipe, _origin(job, sources, conversion))


def _load(network: Network, conversion: Conversion) -> None:
    """Part by part if it has parts, so that an error names the file at fault."""
    if not conversion.part_files:
        load_strictly(network, conversion.state_dict, conversion.original.name)
    for name, path in conversion.part_files.items():
        load_strictly(network.get_submodule(name), conversion.state_of(name), str(path))


def build_network(
    job: Job, hyperparameters: Mapping[str, object] | Record, origin: str, precision: Precision
) -> tuple[Network, Json]:
    """The recipe's network with no weights loaded, and its block with the open values filled in."""
    build = job.part("network")
    arguments = cast(Json, _fill(build.keywords, plain(hyperparameters), "network", origin))
    try:
        network: Network = build.func(**arguments)
    except (TypeError, ValueError) as error:
        raise CheckpointError(
            f"The network for {origin} cannot be built: {first_line(error)}."
        ) from error
    _prepare(network, precision)
    return network, {"_target_": job.config["model"]["network"]["_target_"], **arguments}


def _prepare(network: Network, precision: Precision) -> None:
    network.eval().requires_grad_(False)
    if precision == "int8":
        try:
            network.use_int8()
        except NotImplementedError as error:
            raise RecipeError(
                f"{type(network).__name__} has no layers for precision=int8: {error}. "
                "Leave precision out."
            ) from error


def _fill(stated: object, found: object, key: str, origin: str) -> object:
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


def _origin(job: Job, sources: Sources, conversion: Conversion) -> Origin:
    stated = job.recipe.source
    used = replace(stated, files=dict(sources.used))
    released = conversion.released
    if released is None:
        released = _is_released(job, used)
    if stated.released and not released:
        used = replace(used, revision=None)
    return replace(used, released=released)


def _is_released(job: Job, used: Origin) -> bool:
    """A user's checkpoint counts as released only if it is, byte for byte, the pinned one."""
    if not job.recipe.source.released:
        return False
    if job.checkpoint is None:
        return True
    pinned = set(job.recipe.source.checksums)
    return bool(pinned) and pinned <= set(used.checksums)
