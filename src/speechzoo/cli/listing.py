"""``speechzoo list``: the ready models, the recipes, and the bundles on this machine."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.bundle.describe import columns, size_text
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import CARD, to_json
from speechzoo.cli.languages import print_languages
from speechzoo.errors import BundleError, RecipeError, UsageError, first_line
from speechzoo.files import expand_home
from speechzoo.records import Json
from speechzoo.tasks.catalogues import catalogue_of
from speechzoo.tasks.ready import cached, cached_languages
from speechzoo.tasks.resolver import EXPORTS, local_bundles, recipes_folder, search_folders


@dataclass
class ListedRecipe:
    name: str
    task: str
    license: str
    summary: str


@dataclass
class ListedReadyModel:
    name: str
    task: str
    license: str
    size: int | None  # None if it differs by language
    evidence: str
    folder: str | None  # None until it is prepared
    languages: list[str] | None = None  # those that this machine knows of
    prepared_languages: list[str] | None = None

    def cells(self) -> list[str]:
        size = "by language" if self.size is None else size_text(self.size)
        if self.prepared_languages:
            state = f"prepared for {', '.join(self.prepared_languages)}"
        else:
            state = "prepared" if self.folder else "on first use"
        return [self.name, self.task, self.license, size, self.evidence, state]


@dataclass
class ListedBundle:
    source: str
    revision: str | None = None
    task: str | None = None
    license: str | None = None
    size: int | None = None
    evidence: str | None = None
    problem: str | None = None

    def cells(self) -> list[str]:
        source = f"{self.source} ({self.revision[:8]})" if self.revision else self.source
        size = size_text(self.size) if self.size else ""
        state = self.problem or self.evidence
        return [source, self.task or "", self.license or "", size, state or ""]


def command(
    output_dir: Annotated[
        Path, typer.Option("--output-dir", metavar="DIR", help="Where your bundles are.")
    ] = EXPORTS,
    config_dir: Annotated[
        Path | None, typer.Option("--config-dir", metavar="DIR", help="Add DIR/model's recipes.")
    ] = None,
    lang: Annotated[
        str | None,
        typer.Option(metavar="CODE|all", help="List a language's packages, or all languages."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the ready models, the recipes that can be exported, and your own bundles."""
    if lang is not None:
        print_languages(lang, as_json=as_json)
        return
    folders = [recipes_folder()]
    if config_dir is not None:
        folders.append(expand_home(config_dir) / "model")
        if not folders[-1].is_dir():
            raise UsageError(f"{config_dir} has no model folder. Put recipes in model/NAME.yaml.")
    if output_dir != EXPORTS and not expand_home(output_dir).is_dir():
        raise UsageError(f"{output_dir} is not a folder. Check --output-dir.")
    ready, recipes = list(_ready_models()), list(_recipes(folders))
    bundles = list(_bundles(expand_home(output_dir)))
    if as_json:
        print(to_json({"ready": ready, "recipes": recipes, "bundles": bundles}), end="")
        return

    print("Ready models (--model NAME)")
    heading = ("Name", "Task", "Licence", "Weights", "Evidence", "State")
    print(columns([heading, *(model.cells() for model in ready)], "  "))
    for model in ready:
        if model.languages is not None:
            known = " ".join(model.languages) or "not yet known here"
            print(fill(f"Languages of {model.name} (--lang all lists them): {known}", 100))
    print("\nRecipes (speechzoo-export model=NAME)")
    print(columns([("Name", "Task", "Licence", "Summary"), *map(astuple, recipes)], "  "))
    if not bundles:
        print(f"\nNo bundles in {output_dir} or in the Hub cache.")
        return
    rows = [bundle.cells() for bundle in bundles]
    print("\nBundles")
    print(columns([("Source", "Task", "Licence", "Size", "Evidence"), *rows], "  "))


def _ready_models() -> Iterator[ListedReadyModel]:
    for blueprint in map(Blueprint.named, ready_names()):
        plan, bundle = blueprint.plan, cached(blueprint)
        catalogue = catalogue_of(blueprint)
        yield ListedReadyModel(
            name=plan.name,
            task=blueprint.recipe.task,
            license=plan.license.id,
            size=None if catalogue else plan.weight_bytes,
            evidence=plan.evidence,
            folder=str(bundle.folder) if bundle else None,
            languages=list(catalogue.languages(download=False)) if catalogue else None,
            prepared_languages=cached_languages(plan.name) if catalogue else None,
        )


def _recipes(folders: list[Path]) -> Iterator[ListedRecipe]:
    import yaml

    def read(name: str) -> Json:
        paths = [folder / f"{name}.yaml" for folder in folders]
        own = yaml.safe_load(next((p for p in paths if p.is_file()), paths[-1]).read_bytes())
        parts = [part for part in own.get("defaults", []) if isinstance(part, str)]
        recipe: Json = {}
        for part in parts if "_self_" in parts else [*parts, "_self_"]:
            recipe = _merge(recipe, own if part == "_self_" else read(part))
        return recipe

    for name in sorted({path.stem for folder in folders for path in folder.glob("[!_]*.yaml")}):
        try:
            recipe = read(name)
            yield ListedRecipe(
                name=name,
                task=str(recipe.get("task", "")),
                license=str(recipe.get("license", {}).get("id", "unknown")),
                summary=str(recipe.get("summary", "")),
            )
        except (yaml.YAMLError, OSError, AttributeError, TypeError, RecursionError) as error:
            raise RecipeError(
                f"The recipe {name} cannot be read: {first_line(error)}. See docs/recipes.md."
            ) from error


def _merge(base: Json, over: Json) -> Json:
    merged = base | over
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value)
    return merged


def _bundles(output_dir: Path) -> Iterator[ListedBundle]:
    from speechzoo.bundle.hub import cached_bundles

    others = [folder for folder in search_folders() if folder not in (EXPORTS, output_dir)]
    for parent in (output_dir, *others):
        for folder in local_bundles(parent):
            yield _inspect(ListedBundle(str(folder)), folder)
    for repo, folder in cached_bundles():
        listed = _inspect(ListedBundle(repo, revision=folder.name), folder)
        if listed.task:  # other libraries also write a manifest.json
            yield listed


def _inspect(listed: ListedBundle, folder: Path) -> ListedBundle:
    """Fill in what shows without reading the weights. One bad bundle does not hide the others."""
    try:
        bundle = Bundle.open(folder)
        manifest = bundle.manifest
        listed.task, listed.license, listed.size = manifest.task, manifest.license.id, manifest.size
        if not all(bundle.path(name).is_file() for name in manifest.files if name != CARD):
            listed.problem = "incomplete"
            return listed
        report = bundle.report()
        listed.evidence = report.evidence
        if not report.passed or report.fingerprint != manifest.fingerprint:
            listed.problem = "failed verification"
    except BundleError:
        listed.problem = "unreadable; `speechzoo info` says why"
    return listed
