"""``speechzoo download``: fetch a bundle from the Hub ahead of time."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.bundle import MANIFEST, Bundle
from speechzoo.cli.common import RevisionOption
from speechzoo.errors import UsageError
from speechzoo.files import expand_home


def command(
    repo: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="A repository on the Hub.")],
    revision: RevisionOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Also copy it to this new folder."),
    ] = None,
) -> None:
    """Fetch a bundle from the Hugging Face Hub, check it, and print its folder."""
    from speechzoo.bundle.hub import download

    if output is not None:
        output = expand_home(output)
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise UsageError(f"{output} exists and is not an empty folder. Choose another.")
    folder = download(repo, revision)
    if output is not None:
        _copy(Bundle.open(folder), output.resolve())
    print(output or folder)


def _copy(bundle: Bundle, target: Path) -> None:
    """Plain files in place of the cache's links. The manifest, which makes it a bundle, is last."""
    names = [name for name in bundle.manifest.files if bundle.path(name).is_file()] + [MANIFEST]
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as scratch:
        for index, name in enumerate(names):
            shutil.copyfile(bundle.folder / name, Path(scratch, str(index)))
        for index, name in enumerate(names):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, str(index)).replace(target / name)
