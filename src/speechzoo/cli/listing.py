"""``speechzoo list``: the recipes, and the bundles on this machine."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from speechzoo.bundle import CARD, Bundle, to_json
from speechzoo.describe import columns, reading, size_text
from speechzoo.errors import BundleError, RecipeError, UsageError, first_line
from speechzoo.files import expand_home
from speechzoo.loading import EXPORTS, local_bundles


def command(
    output_dir: Annotated[
        Path, typer.Option("--output-dir", metavar="DIR", help="Where your bundles are.")
    ] = EXPORTS,
    config_dir: Annotated[
        Path | None, typer.Option("--config-dir", metavar="DIR", help="Add DIR/model's recipes.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the recipes that can be exported, and the bundles that are ready to use."""
    # Recipes are read as data, so that listing them needs neither Hydra nor torch.
    folders = [Path(str(files("speechzoo_configs"))) / "model"]
    if config_dir is not None:
        folders.append(expand_home(config_dir) / "model")
        if not folders[-1].is_dir():
            raise UsageError(f"{config_dir} has no model folder. Put recipes in model/NAME.yaml.")
    if output_dir != EXPORTS and not expand_home(output_dir).is_dir():
        raise UsageError(f"{output_dir} is not a folder. Check --output-dir.")
    recipes, bundles = list(_recipes(folders)), list(_bundles(expand_home(output_dir)))
    if as_json:
        print(to_json({"recipes": recipes, "bundles": bundles}), end="")
        return

    print("Recipes (speechzoo-export model=NAME)")
    print(
        columns(
            [("Name", "Task", "Licence", "Summary"), *(list(r.values()) for r in recipes)], "  "
        )
    )
    if not bundles:
        print(f"\nNo bundles in {output_dir} or in the Hub cache.")
        return
    rows = [
        (
            f"{b['source']} ({b['revision'][:8]})" if b["revision"] else b["source"],
            *(b[key] or "" for key in ("task", "license")),
            size_text(b["size"]) if b["size"] else "",
            b["problem"] or b["evidence"],
        )
        for b in bundles
    ]
    print("\nBundles")
    print(columns([("Source", "Task", "Licence", "Size", "Evidence"), *rows], "  "))


def _recipes(folders: list[Path]) -> Iterator[dict[str, str]]:
    import yaml

    def read(name: str) -> dict[str, Any]:
        paths = [folder / f"{name}.yaml" for folder in folders]
        own = yaml.safe_load(next((p for p in paths if p.is_file()), paths[-1]).read_bytes())
        parts = [part for part in own.get("defaults", []) if isinstance(part, str)]
        recipe: dict[str, Any] = {}
        for part in parts if "_self_" in parts else [*parts, "_self_"]:
            recipe = _merge(recipe, own if part == "_self_" else read(part))
        return recipe

    for name in sorted({path.stem for folder in folders for path in folder.glob("[!_]*.yaml")}):
        try:
            recipe = read(name)
            yield {
                "name": name,
                "task": str(recipe.get("task", "")),
                "license": str(recipe.get("license", {}).get("id", "unknown")),
                "summary": str(recipe.get("summary", "")),
            }
        except (yaml.YAMLError, OSError, AttributeError, TypeError, RecursionError) as error:
            raise RecipeError(
                f"The recipe {name} cannot be read: {first_line(error)}. See docs/extending.md."
            ) from error


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over


def _bundles(output_dir: Path) -> Iterator[dict[str, Any]]:
    from speechzoo.hub import cached_bundles

    for folder in local_bundles(output_dir):
        yield {"source": str(folder), "revision": None, **_state(folder)}
    for repo, folder in cached_bundles():
        if (state := _state(folder))["task"]:  # other libraries also write a manifest.json
            yield {"source": repo, "revision": folder.name, **state}


def _state(folder: Path) -> dict[str, Any]:
    """What shows without reading the weights. One bad bundle does not hide the others."""
    state: dict[str, Any] = dict.fromkeys(("task", "license", "size", "evidence", "problem"))
    try:
        with reading(folder):
            bundle = Bundle.open(folder)
            manifest = bundle.manifest
            size = sum(file.size for file in manifest.files.values())
            state |= {"task": manifest.task, "license": str(manifest.license["id"]), "size": size}
            if not all(bundle.path(name).is_file() for name in manifest.files if name != CARD):
                return state | {"problem": "incomplete"}
            report = bundle.report()
            state["evidence"] = str(report["evidence"])
            if not report["passed"] or report["fingerprint"] != manifest.fingerprint:
                state["problem"] = "failed verification"
    except BundleError:
        state["problem"] = "unreadable; `speechzoo info` says why"
    return state
