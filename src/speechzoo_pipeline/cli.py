"""The commands behind ``scripts/``: Hydra overrides in, one step of the pipeline per job.

They use Hydra's compose API and not ``@hydra.main``, which drops exit statuses, writes an
``outputs`` folder and rejects many ordinary paths.
"""

import argparse
import faulthandler
import importlib
import multiprocessing
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from speechzoo.cli.console import run_command, say
from speechzoo.errors import RecipeError, SpeechZooError, require

if TYPE_CHECKING:
    from speechzoo_pipeline.recipes import Job

__all__ = ["export_main", "publish_main", "record_main", "verify_main"]

FLAGS = {
    "config_dir": "--config-dir",
    "cfg": "--cfg",
    "lang": "model.lang",
    "package": "model.package",
    "processors": "model.processors",
}
"""The options that the pipeline's messages name."""

_MOST_TRACERS = 4  # at once; each holds PyTorch and a whole network


def export_main(arguments: Sequence[str] | None = None) -> None:
    """Convert a checkpoint, export it to ONNX, and verify the result against the original."""
    _main("export", "export", export_main.__doc__, arguments)


def verify_main(arguments: Sequence[str] | None = None) -> None:
    """Verify an exported bundle against the original."""
    _main("verify", "verify", verify_main.__doc__, arguments)


def publish_main(arguments: Sequence[str] | None = None) -> None:
    """Upload a verified bundle to the Hugging Face Hub."""
    _main("publish", "publish", publish_main.__doc__, arguments)


def record_main(arguments: Sequence[str] | None = None) -> None:
    """Store the original's outputs on the built-in probes with its recipe."""
    _main("evidence", "record", record_main.__doc__, arguments)


def blueprints_main(arguments: Sequence[str] | None = None) -> None:
    """Build the blueprints of the ready models. No weights are needed."""
    parser = argparse.ArgumentParser(description=blueprints_main.__doc__)
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help="all of them by default")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    options = parser.parse_args(arguments)
    run_command(lambda: _refresh_blueprints(options.recipes, write=not options.check))


def _refresh_blueprints(recipes: Sequence[str], *, write: bool) -> None:
    require("hydra", "export")
    from speechzoo.bundle.blueprint import SHIPPED, ready_names
    from speechzoo_pipeline.recipes import compose_jobs, ready_models, recipe_names

    jobs = [job for name in recipes or recipe_names() for job in compose_jobs([f"model={name}"])]
    models = {name: job for job in jobs for name in ready_models(job.recipe)}
    if without := [name for name in recipes if name not in models]:
        raise RecipeError(f"{', '.join(without)} has no blueprint key. See docs/recipes.md.")
    if not recipes and (orphans := [name for name in ready_names() if name not in models]):
        raise SpeechZooError(f"No recipe builds {', '.join(orphans)}. Delete it from {SHIPPED}")

    stale = []
    processes = min(len(models), os.cpu_count() or 1, _MOST_TRACERS)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        # The largest networks have the last names, and should not be left to run alone.
        names = sorted(models, reverse=True)
        results = pool.map(partial(_refresh, write=write), [models[n] for n in names], names)
        for name, differences in zip(names, results, strict=True):
            for file, difference in differences.items():
                say(f"{name}/{file} {difference}")
            if differences:
                stale.append(models[name].recipe.name)
            state = ("rebuilt" if write else "stale") if differences else "up to date"
            print(f"{name}: {state}", flush=True)
    if stale and not write:
        raise SpeechZooError(
            "Blueprints are stale. With the versions that `make setup` installs, run: "
            f"python scripts/blueprints.py {' '.join(dict.fromkeys(stale))}"
        )


def _refresh(job: "Job", name: str, *, write: bool) -> dict[str, str]:
    from speechzoo.bundle.blueprint import SHIPPED
    from speechzoo_pipeline.blueprints import refresh

    return refresh(job, name, SHIPPED / name, write=write)


def _main(module: str, step: str, summary: str | None, arguments: Sequence[str] | None) -> None:
    parser = argparse.ArgumentParser(
        description=summary, epilog=_keys(), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="run each of model=a,b")
    parser.add_argument(
        "-cd", "--config-dir", type=Path, metavar="DIR", help="add the recipes in DIR/model"
    )
    parser.add_argument(
        "-c",
        "--cfg",
        nargs="?",
        const="job",
        choices=["job"],
        help="show the configuration and stop",
    )
    options = parser.parse_intermixed_args(arguments)
    run_command(lambda: _run(module, step, options), FLAGS)


def _keys() -> str:
    configs = Path(str(files("speechzoo_configs")))
    recipes = sorted(path.stem for path in configs.glob("model/[!_]*.yaml"))
    return f"recipes: {', '.join(recipes)}\n\n{(configs / 'config.yaml').read_text('utf-8')}"


def _run(module: str, step: str, options: argparse.Namespace) -> None:
    require("hydra", "export")
    from omegaconf import OmegaConf

    from speechzoo_pipeline.recipes import compose_jobs

    jobs = compose_jobs(options.overrides, multirun=options.multirun, config_dir=options.config_dir)
    if options.cfg:
        print("---\n".join(OmegaConf.to_yaml(job.config) for job in jobs))
        return
    for package in () if step == "publish" else ("torch", "onnx", "onnxscript"):
        if find_spec(package) is None:
            require(package, "export")
    if sys.__stderr__ and not faulthandler.is_enabled():
        faulthandler.enable(sys.__stderr__)  # a crash in compiled code still says where it was

    run = getattr(importlib.import_module(f"speechzoo_pipeline.{module}"), step)
    failures = 0
    for job in jobs:
        try:
            print(run(job), flush=True)
        except SpeechZooError as error:
            if len(jobs) == 1 or os.environ.get("SPEECHZOO_DEBUG"):
                raise
            failures += 1
            say(f"error: {job.name}: {error}")
    if failures:
        raise SpeechZooError(f"{failures} of {len(jobs)} runs failed.")
