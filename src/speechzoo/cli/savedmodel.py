"""``speechzoo savedmodel``: a bundle as a native TensorFlow SavedModel."""

import os
from pathlib import Path
from typing import Annotated

import typer

from speechzoo.cli.common import OverwriteOption, RevisionOption, SourceArgument
from speechzoo.cli.console import say
from speechzoo.tasks.resolver import resolve


def silence_tensorflow() -> None:
    """Keep its start-up messages out of ours. Call this before it is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # its notice ignores the log level


def command(
    source: SourceArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ],
    revision: RevisionOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a TensorFlow SavedModel, and check it against the bundle."""
    bundle = resolve(source, revision).bundle()  # before TensorFlow, which takes seconds to import
    silence_tensorflow()
    from speechzoo.tensorflow import save

    for deviation in save(bundle.folder, output, overwrite=overwrite):
        say(f"checked {deviation}")
    say(f"wrote {output}")
