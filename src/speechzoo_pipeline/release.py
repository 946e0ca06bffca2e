"""A release: export the listed recipes from released weights, build the wheel, and publish.

The steps can run apart. Exporting runs other people's TorchScript and so is given no token;
publishing holds the token and only reads files.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import yaml

from speechzoo import __version__
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.cli.console import run_command, say
from speechzoo.errors import ExportError, PublishError, UsageError, first_line, require
from speechzoo_pipeline.cli import FLAGS
from speechzoo_pipeline.publish import Publication, check_destination, prepare, send
from speechzoo_pipeline.upload import Destination, check_token

__all__ = ["release_main"]

STEPS = ("export", "wheel", "publish")
_EXPORT = "from speechzoo_pipeline.cli import export_main; export_main()"
_CREDENTIALS = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_OIDC_ID_TOKEN", "HF_OIDC_RESOURCE")
_OPT_IN = "--allow-noncommercial"


def release_main(arguments: Sequence[str] | None = None) -> None:
    """Export the listed recipes from released weights, build the wheel, and publish."""
    parser = argparse.ArgumentParser(description=release_main.__doc__)
    add = parser.add_argument
    add("step", nargs="?", choices=STEPS, help="run only this step; all three by default")
    add("--namespace", default=os.environ.get("HF_NAMESPACE"), help="default: $HF_NAMESPACE")
    add("--tag", default=f"v{__version__}", help="for each repository; default: %(default)s")
    add("--only", default="", metavar="A,B", help="these bundles of the list")
    add(_OPT_IN, action="store_true", help="include weights under non-commercial terms")
    add("--private", action="store_true", help="create private repositories")
    add("--move-tag", action="store_true", help="move the tag if it marks other files")
    add("--dry-run", action="store_true", help="do everything but upload")
    add("--dist", type=Path, default=Path("dist"), help="for the wheel and bundles; default: dist")
    add("--list", type=Path, metavar="FILE", help="in place of the project's release.yaml")
    add("--config-dir", type=Path, metavar="DIR", help="add the recipes in DIR/model")
    options = parser.parse_args(arguments)
    run_command(lambda: _release(options), FLAGS)


def read_list(path: Path | None = None) -> dict[str, list[str]]:
    """Each bundle's name, and the overrides that export it."""
    path = path or Path(str(files("speechzoo_configs"))) / "release.yaml"
    try:
        listed = yaml.safe_load(path.read_bytes())
        return {str(name): str(overrides).split() for name, overrides in listed.items()}
    except (yaml.YAMLError, AttributeError) as error:
        raise UsageError(
            "{path} is not a release list ({cause}). Write lines of the form NAME: model=RECIPE.",
            path=path,
            cause=first_line(error),
        ) from error


def _release(options: argparse.Namespace) -> None:
    listed = read_list(options.list)
    only = options.only.replace(",", " ").split()
    if unknown := [name for name in only if name not in listed]:
        raise UsageError(f"{', '.join(unknown)} is not listed. Choose from: {', '.join(listed)}.")
    chosen = {name: listed[name] for name in only or listed}
    steps = [options.step] if options.step else STEPS
    if "publish" in steps:  # found out now, and not after the exports
        for name in chosen:
            check_destination(_destination(name, options))
        if not options.dry_run:
            check_token()
    if "export" in steps:
        _export(chosen, options)
    if "wheel" in steps:
        _wheel(options.dist)
    if "publish" in steps:
        _publish(list(chosen), options)


def _export(chosen: dict[str, list[str]], options: argparse.Namespace) -> None:
    require("hydra", "export")
    from speechzoo_pipeline.licenses import choose_license
    from speechzoo_pipeline.recipes import compose_jobs

    bundles, failed, exported = options.dist / "bundles", [], 0
    extra = ["--config-dir", str(options.config_dir)] if options.config_dir else []
    for name, listed in chosen.items():
        overrides = [*listed, f"name={name}", f"output_dir={bundles}"]
        [job] = compose_jobs(overrides, config_dir=options.config_dir)
        if (job.folder / MANIFEST).is_file():  # an earlier release's must not pass for this one's
            shutil.rmtree(job.folder)
        terms, _ = choose_license(job, released=True)
        if terms.commercial is False and not options.allow_noncommercial:
            say(f"Leaving out {name}: {terms.id} is non-commercial. {_OPT_IN} includes it.")
            _left_out(job.folder).write_text(terms.id, "utf-8")
            continue
        _left_out(job.folder).unlink(missing_ok=True)
        try:
            if _run_without_token([sys.executable, "-c", _EXPORT, *extra, *overrides]):
                failed.append(name)
                continue
            _prepare_for_release(job.folder, f"OWNER/{name}", options)
            exported += 1
        except PublishError as error:
            say(f"error: {error}")
            failed.append(name)
    if failed:
        raise ExportError(
            f"The release stops, because {', '.join(failed)} failed. Fix the errors above, or "
            "choose the others with --only."
        )
    if not exported:
        raise UsageError(f"Nothing is left to release. Choose other bundles, or add {_OPT_IN}.")


def _left_out(folder: Path) -> Path:
    """Tells the publishing step that a bundle is absent on purpose."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    return folder.with_name(f"{folder.name}.left-out")


def _wheel(dist: Path) -> None:
    require("build", "dev")
    if _run_without_token([sys.executable, "-m", "build", "--wheel", "--outdir", str(dist)]):
        raise ExportError("The wheel was not built. Run the release from the root of a clone.")


def _publish(names: list[str], options: argparse.Namespace) -> None:
    destinations = {}
    for name in names:  # every bundle passes the gate before the first is sent
        folder = options.dist / "bundles" / name
        if _left_out(folder).exists() and not options.allow_noncommercial:
            say(f"Leaving out {name}, which is non-commercial.")
            continue
        if not (folder / MANIFEST).is_file():
            raise PublishError(
                "There is no bundle in {path}. Run the export step first.", path=folder
            )
        destinations[folder] = _destination(name, options)
        _prepare_for_release(folder, destinations[folder].repo, options)
    for folder, destination in destinations.items():
        publication = _prepare_for_release(folder, destination.repo, options)
        print(send(publication, destination, options.dry_run), flush=True)


def _prepare_for_release(folder: Path, repo: str, options: argparse.Namespace) -> Publication:
    """A release asks more than a single publication does."""
    publication = prepare(folder, repo)
    manifest = publication.bundle.manifest
    if not manifest.source.released:
        raise PublishError(
            "{path} does not hold released weights. Take it off the list.", path=folder
        )
    if publication.evidence != "original":
        raise PublishError(
            "{path} was not verified against its original. Install that (`make setup` does), and "
            "export again.",
            path=folder,
        )
    if manifest.license.commercial is not True and not options.allow_noncommercial:
        raise PublishError(
            "The licence of {path} is not known to allow commercial use. To release it all the "
            "same, add {opt_in}.",
            path=folder,
            opt_in=_OPT_IN,
        )
    return publication


def _destination(name: str, options: argparse.Namespace) -> Destination:
    if not options.namespace:
        raise UsageError("Name your Hub user or organisation: set HF_NAMESPACE, or --namespace.")
    repo = f"{options.namespace}/{name}"
    return Destination(repo, options.tag, options.private, options.move_tag)


def _run_without_token(command: list[str]) -> int:
    environment = {key: value for key, value in os.environ.items() if key not in _CREDENTIALS}
    environment["HF_TOKEN_PATH"] = os.devnull
    return subprocess.run(command, env=environment, check=False).returncode
