"""Options that mean the same in every command."""

from typing import Annotated

import typer

_SOURCE_HELP = "A model's name, a bundle folder, or OWNER/NAME on the Hub."

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)]
ModelOption = Annotated[str, typer.Option("--model", "-m", metavar="SOURCE", help=_SOURCE_HELP)]
RevisionOption = Annotated[
    str | None, typer.Option("--revision", help="A branch, tag or commit on the Hub.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output if it exists.")
]
ThreadsOption = Annotated[
    int | None, typer.Option("--threads", min=1, help="CPU threads for each process.")
]
ProviderOption = Annotated[
    list[str] | None,
    typer.Option("--provider", help="An onnxruntime execution provider; may be repeated."),
]
ChannelOption = Annotated[
    int | None,
    typer.Option("--channel", min=0, help="Use this channel, from 0, instead of the average."),
]
