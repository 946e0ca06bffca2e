"""Options that mean the same in every command."""

from typing import Annotated, Any

import typer

from speechzoo.audio.sources import Channel

SOURCE_HELP = "A model's name, a bundle folder, or OWNER/NAME on the Hub."

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
ModelOption = Annotated[str, typer.Option("--model", "-m", metavar="SOURCE", help=SOURCE_HELP)]
RevisionOption = Annotated[
    str | None, typer.Option("--revision", help="A branch, tag or commit on the Hub.")
]
LangOption = Annotated[
    str | None,
    typer.Option("--lang", metavar="CODE", help="The language of a ready model that has several."),
]
PackageOption = Annotated[
    str | None, typer.Option("--package", metavar="NAME", help="One of that language's packages.")
]
ProcessorsOption = Annotated[
    str | None,
    typer.Option("--processors", metavar="A,B", help="Only these of tokenize, mwt, pos and lemma."),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output if it exists.")
]
ThreadsOption = Annotated[
    int | None, typer.Option("--threads", min=1, help="CPU threads for each process.")
]
ProviderOption = Annotated[
    list[str] | None,
    typer.Option(
        "--provider",
        metavar="NAME[:OPTIONS]",
        help="An onnxruntime execution provider, such as cuda, cuda:1 or "
        "cuda:device_id=1,use_tf32=1; may be repeated.",
    ),
]


def _channel(text: str) -> Channel:
    if text.lower() == "mix":
        return "mix"
    if not text.isdecimal():
        raise typer.BadParameter(f"{text!r} is neither a number from 0 nor mix.")
    return int(text)


ChannelOption = Annotated[
    Any,  # a `Channel`, which Typer cannot read from its type
    typer.Option(
        "--channel",
        parser=_channel,
        metavar="N|mix",
        help="Use this channel, from 0, or with mix their mean, whatever they hold.",
    ),
]
