"""The ``speechzoo`` command. Each subcommand is the function ``command`` of its own module."""

import importlib
import sys
from collections.abc import Sequence

import typer

from speechzoo._version import __version__
from speechzoo.cli.console import run_command

__all__ = ["main"]

COMMANDS = {
    "score": "score",
    "detect": "detect",
    "transcribe": "transcribe",
    "vocode": "vocode",
    "annotate": "annotate",
    "run-predict": "run_predict",
    "evaluate": "evaluate",
    "list": "listing",
    "info": "info",
    "check": "check",
    "download": "download",
    "savedmodel": "savedmodel",
}


def _root(
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    """Run speech models from verified ONNX bundles, without PyTorch."""
    if version:
        print(f"speechzoo {__version__}")
        raise typer.Exit


def build_app(names: Sequence[str] = tuple(COMMANDS)) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in names:
        app.command(name)(importlib.import_module(f"{__name__}.{COMMANDS[name]}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # Importing only the command that was asked for keeps start-up short.
    app = build_app(arguments[:1]) if arguments and arguments[0] in COMMANDS else build_app()
    run_command(lambda: app(arguments, prog_name="speechzoo"))
