"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

from speechzoo.bundle import Bundle
from speechzoo.errors import UsageError
from speechzoo.tasks.finding import open_bundle

_SOURCE_HELP = "A bundle folder, a name under ./onnx_exports, or OWNER/NAME on the Hub."

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)]
ModelOption = Annotated[str, typer.Option("--model", "-m", metavar="SOURCE", help=_SOURCE_HELP)]
RevisionOption = Annotated[
    str | None, typer.Option("--revision", help="A branch, tag or commit on the Hub.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here instead of standard output.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output if it exists.")
]
ThreadsOption = Annotated[
    int | None, typer.Option("--threads", min=1, help="CPU threads; all cores by default.")
]
ProviderOption = Annotated[
    list[str] | None,
    typer.Option("--provider", help="An onnxruntime execution provider; may be repeated."),
]
ChannelOption = Annotated[
    int | None,
    typer.Option("--channel", min=0, help="Use this channel, from 0, instead of the average."),
]


def bundle_for(task: str, source: str, revision: str | None = None) -> Bundle:
    """Find the bundle for a command, which must be one for ``task``."""
    bundle = open_bundle(source, revision)
    if bundle.manifest.task != task:
        raise UsageError(
            f"{source} is a {bundle.manifest.task} bundle, and this command needs a {task} one. "
            f"To make one: speechzoo-export model={task}"
        )
    return bundle
