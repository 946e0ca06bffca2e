"""From Hydra overrides to jobs: a resolved recipe, and where its files come from and go."""

import inspect
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, cast

import msgspec
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.utils import get_object
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from speechzoo.bundle.recipe import PRECISIONS, Precision, Recipe
from speechzoo.bundle.report import Tolerance
from speechzoo.errors import MissingExtraError, RecipeError, first_line
from speechzoo.files import expand_home
from speechzoo.records import Json, Prose, Record, read_record
from speechzoo.tasks.registry import TASKS

__all__ = ["Job", "compose_jobs"]

CONFIGS = "speechzoo_configs"
# Hydra's grammar rejects "~", "=" and accents, and reads the tag 1.10 as a number.
_LITERAL_KEYS = ("checkpoint", "output_dir", "name", "repo", "tag", "license")
Part = Literal["converter", "network", "reference", "probes", "blueprint"]
_REQUIRED = ("task", "source", "license", "converter", "network", "probes", "tolerances")


class Options(Record, frozen=True, kw_only=True):
    """The keys of `config.yaml`, which describes them."""

    checkpoint: str | None
    output_dir: str | None
    name: Prose | None
    precision: str
    license: str | None
    repo: str | None
    tag: str | None
    move_tag: bool
    private: bool
    overwrite: bool
    dry_run: bool


@dataclass(frozen=True)
class Job:
    """One recipe with its options: a job, in Hydra's sense.

    Attributes:
        config: All of it as Hydra resolved it, for showing. Open values read `"???"`.
    """

    recipe: Recipe
    options: Options
    config: Json

    @property
    def name(self) -> str:
        return str(self.options.name or self.recipe.name)

    @property
    def folder(self) -> Path:
        return expand_home(self.options.output_dir or ".") / self.name

    @property
    def checkpoint(self) -> Path | None:
        given = self.options.checkpoint
        return None if given is None else expand_home(given)

    @property
    def precision(self) -> Precision:
        for precision in PRECISIONS:
            if precision == self.options.precision:
                return precision
        choices = ", ".join(PRECISIONS)
        raise RecipeError(
            f"precision={self.options.precision} is not known. Choose from: {choices}."
        )

    def tolerances(self, precision: Precision) -> dict[str, Tolerance]:
        tolerances = self.recipe.tolerances_at(precision)
        if tolerances is None:
            raise RecipeError(
                f"The recipe {self.recipe.name} has no tolerances_{precision}, so it cannot be "
                f"verified at precision={precision}. Leave precision out."
            )
        return tolerances

    def part(self, key: Part) -> "partial[Any]":
        """The callable that a block's ``_target_`` names, with the block's other keys bound."""
        arguments = dict(getattr(self.recipe, key))
        target = arguments.pop("_target_", None)
        try:
            function = get_object(str(target))
        except (ImportError, ValueError) as error:
            if isinstance(error.__cause__, MissingExtraError):
                raise error.__cause__ from None
            raise RecipeError(
                "model.{key}._target_ is {target}, which cannot be imported: {cause}. Check the "
                "name, and that its module is installed or lies in the `config_dir` folder.",
                target=target,
                key=key,
                cause=first_line(error.__cause__ or error),
                option="config_dir",
            ) from error
        try:
            inspect.signature(function).bind_partial(**arguments)
        except TypeError as error:
            raise RecipeError(
                "model.{key} does not fit {target}: {cause}. Correct or remove it.",
                target=target,
                key=key,
                cause=first_line(error),
            ) from error
        return partial(function, **arguments)


def recipe_names(config_dir: Path | None = None) -> list[str]:
    """Files whose names start with an underscore are parts that recipes share."""
    folders = [Path(str(files(CONFIGS))), *([config_dir] if config_dir else [])]
    return sorted({path.stem for folder in folders for path in folder.glob("model/[!_]*.yaml")})


def ready_models(recipe: Recipe) -> dict[str, Precision]:
    """The names of a recipe's ready models, each with its precision."""
    if recipe.blueprint is None:
        return {}
    models: dict[str, Precision] = {recipe.name: "fp32"}
    if recipe.tolerances_at("int8") and recipe.source.files:  # not the files of a catalogue
        models[f"{recipe.name}_int8"] = "int8"
    return models


def recipes_pinning(sha256: str) -> list[str]:
    """The built-in recipes that name a file with this checksum."""
    paths = sorted(Path(str(files(CONFIGS))).glob("model/[!_]*.yaml"))
    return [path.stem for path in paths if sha256 in path.read_text("utf-8")]


def compose_jobs(
    overrides: Sequence[str], *, multirun: bool = False, config_dir: Path | None = None
) -> list[Job]:
    """Resolve command-line overrides. With ``multirun``, ``key=a,b`` gives a job for each value.

    ``config_dir`` adds the recipes in its ``model`` folder, and makes its modules importable.
    """
    if config_dir is not None:
        config_dir = expand_home(config_dir).resolve()
        if not (config_dir / "model").is_dir():
            raise RecipeError(
                "{path} has no model folder. Put recipes in model/NAME.yaml.", path=config_dir
            )
        if str(config_dir) not in sys.path:
            sys.path.append(str(config_dir))
    literals: dict[str, str | None] = {}
    rest = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals and not key.startswith("~"):
            raise RecipeError(
                f"{override!r} is not an override. Write key=value, as in model=NAME."
            )
        if (key := key.lstrip("+")) in _LITERAL_KEYS:
            literals[key] = _literal(key, value)
        else:
            rest.append(override)
    with _recipe_errors():
        runs = itertools.product(*(_sweep(override, multirun) for override in rest))
        jobs = [_compose(list(run), literals, config_dir) for run in runs]
    if len({job.folder for job in jobs}) < len(jobs):
        raise RecipeError(
            "Several of these runs would write the same bundle. Leave name= out, or make it "
            "differ, as in 'name=mine_${model.KEY}'."
        )
    if len(jobs) > 1 and "{name}" not in (literals.get("repo") or "{name}"):
        raise RecipeError(
            "These runs would replace each other on the Hub. Write repo=OWNER/{name}."
        )
    return jobs


def _literal(key: str, value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1]  # quoted for Hydra's sake
    if not value:
        raise RecipeError(f"{key}= has no value. Give one, or leave the key out.")
    return None if value == "null" else value


def _sweep(override: str, multirun: bool) -> list[str]:
    try:
        parsed = OverridesParser.create().parse_override(override)
    except HydraException:
        key, _, value = override.partition("=")
        if not key.lstrip("+").startswith("model.") or value.startswith(tuple("[{'\"$")):
            raise
        # A recipe's own option may be a path too.
        return [f"{key}={QuotedString(value, Quote.single).with_quotes()}"]
    if not parsed.is_sweep_override():
        return [override]
    if not multirun:
        raise RecipeError(f"{override} lists several values. Add -m to run each of them.")
    return [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]


def _compose(overrides: list[str], literals: dict[str, str | None], config_dir: Path | None) -> Job:
    names = recipe_names(config_dir)
    for key, _, value in (override.partition("=") for override in overrides):
        if key == "model" and value.strip("'\"") not in names:
            raise RecipeError(f"There is no recipe {value!r}. Choose from: {', '.join(names)}.")
    if config_dir is not None:
        escaped = config_dir.as_posix().replace("'", r"\'")
        overrides.append(f"hydra.searchpath=['file://{escaped}']")
    with initialize_config_module(CONFIGS, version_base="1.3"):
        config = compose("config", overrides, return_hydra_config=True)
    name = config.hydra.runtime.choices.model
    literals = dict(literals)
    if "name" in literals:  # the one literal that may refer to other keys
        config.name = literals.pop("name")
    kept = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    resolved = cast(Json, OmegaConf.to_container(kept, resolve=True))
    resolved.update(literals)
    resolved["model"] = {"name": name, "family": name} | resolved["model"]
    if missing := [key for key in _REQUIRED if not resolved["model"].get(key)]:
        raise RecipeError(f"The recipe {name} lacks {', '.join(missing)}. See docs/recipes.md.")
    try:
        job = Job(Recipe.read(resolved["model"], "model"), read_record(resolved, Options), resolved)
    except msgspec.ValidationError as error:
        raise RecipeError(f"{error}. Correct that key; docs/export.md describes it.") from error
    if job.recipe.task not in TASKS:
        raise RecipeError(f"There is no task {job.recipe.task!r}. Choose from: {', '.join(TASKS)}.")
    if Path(job.name).name != job.name or job.name.startswith("."):
        raise RecipeError(f"name={job.name} is not a plain name. Give folders in output_dir=.")
    return job


@contextmanager
def _recipe_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise RecipeError(f"{first_line(error)}. Check the recipe's defaults list.") from error
    except YAMLError as error:
        raise RecipeError(f"A recipe is not valid YAML: {' '.join(str(error).split())}") from error
    except (HydraException, OmegaConfBaseException) as error:
        raise RecipeError(
            "{cause}. An export with `cfg` shows the keys that exist.",
            cause=first_line(error),
            option="cfg",
        ) from error
