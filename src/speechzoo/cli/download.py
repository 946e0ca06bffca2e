"""``speechzoo download``: prepare a ready model, or fetch a bundle from the Hub, ahead of time."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.bundle.blueprint import ready_names
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import CARD, MANIFEST
from speechzoo.cli.common import LangOption, PackageOption, ProcessorsOption, RevisionOption
from speechzoo.errors import BundleError, UsageError
from speechzoo.files import expand_home
from speechzoo.tasks.ready import choose_blueprint, prepare
from speechzoo.tasks.resolver import how_to_export, recipe_names


def command(
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A ready model's name, or OWNER/NAME on the Hub."),
    ],
    revision: RevisionOption = None,
    lang: LangOption = None,
    package: PackageOption = None,
    processors: ProcessorsOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Also copy it, with its model card, to this new folder.",
        ),
    ] = None,
) -> None:
    """Prepare a ready model or fetch a bundle from the Hub, check it, and print its folder."""
    if output is not None:
        output = expand_home(output)
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise UsageError(f"{output} exists and is not an empty folder. Choose another.")
    bundle = _fetch(source, revision, lang, package, processors)
    if output is not None:
        _copy(bundle, output, add_card=source in ready_names())
    print(output or bundle.folder)


def _fetch(source: str, revision: str | None, *choice: str | None) -> Bundle:
    """Unlike `load`, this passes over the user's own bundles: they need no download."""
    if source in ready_names():
        if revision is not None:
            raise UsageError(f"{source} is a ready model, which has no --revision. Leave it out.")
        return prepare(choose_blueprint(source, *choice), repair=True)
    if any(value is not None for value in choice):
        raise UsageError(f"{source} is not a ready model, so it has no --lang to choose.")
    if source in recipe_names():
        raise BundleError(f"{source} cannot be downloaded. {how_to_export(source)}")
    if "/" not in source:
        raise BundleError(
            f"{source!r} is not a Hub id or a ready model. Write OWNER/NAME, or one of: "
            f"{', '.join(ready_names())}."
        )
    from speechzoo.bundle.hub import HubBundle

    repo, _, pinned = source.partition("@")
    return HubBundle(repo, revision or pinned or None).bundle()


def _copy(bundle: Bundle, target: Path, *, add_card: bool) -> None:
    """Plain files in place of the cache's links. The manifest, which makes it a bundle, is last."""
    names = [name for name in bundle.manifest.files if bundle.path(name).is_file()]
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as scratch:
        copy = Bundle(Path(scratch), bundle.manifest)
        for name in (*names, MANIFEST):
            (copy.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle.folder / name, copy.folder / name)
        if add_card:
            _add_card(copy, target)
        for path in sorted(copy.folder.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(target / path.name)


def _add_card(copy: Bundle, target: Path) -> None:
    """Its code names the folder, so the cache's copy has none."""
    from speechzoo.bundle.card.render import render_card

    card = render_card(copy, copy.report(), folder=target.as_posix())
    (copy.folder / CARD).write_bytes(card.encode(errors="backslashreplace"))
    (copy.folder / MANIFEST).write_bytes(copy.listing(CARD).manifest.to_json().encode())
