"""The ``speechzoo`` command.

Each subcommand is the function ``command`` of the module of its name in this package. Adding such
a module is all that it takes to add one.
"""

import functools
import importlib
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence

import typer
from typer.main import get_group

from speechzoo._version import __version__
from speechzoo.cli.console import run_command

__all__ = ["main"]

_RENAMED = {"listing": "list"}  # A module called `list` would hide the built-in in this package.


def _root(
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    """Run speech models from verified ONNX bundles, without PyTorch."""
    if version:
        print(f"speechzoo {__version__}")
        raise typer.Exit


def build_app(only: str | None = None) -> typer.Typer:
    """All commands, or `only` that one if there is such a one: the others are then not imported."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    commands = (only and _find_commands(only)) or _find_commands()
    # Those that run a model come first in the help.
    for name in sorted(commands, key=lambda name: not hasattr(commands[name], "default_model")):
        app.command(name)(commands[name])
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """`arguments` are the command line's by default."""
    words = sys.argv[1:] if arguments is None else arguments
    name = words[0] if words else ""
    app = build_app(name)
    # Windows' shells leave `*.wav` to the program. Typer expands it if it reads the command line
    # itself, but would take a file called `take[1].wav` for a pattern too.
    expands = not any("[" in word and os.path.lexists(word) for word in words)
    command = functools.partial(app, arguments, prog_name="speechzoo", windows_expand_args=expands)
    run_command(command, _flags(app, name))


def _find_commands(only: str | None = None) -> dict[str, Callable[..., None]]:
    commands = {}
    for found in pkgutil.iter_modules(__path__):
        name = _RENAMED.get(found.name, found.name).replace("_", "-")
        if only in (None, name):
            module = importlib.import_module(f"{__name__}.{found.name}")
            if hasattr(module, "command"):
                commands[name] = module.command
    return commands


def _flags(app: typer.Typer, name: str) -> Mapping[str, str]:
    """A command's flags, each under its parameter's name and under its own."""
    command = get_group(app).commands.get(name)
    flags = {}
    for parameter in command.params if command else ():
        for flag in (flag for flag in parameter.opts if flag.startswith("--")):
            flags[str(parameter.name)] = flags[flag[2:].replace("-", "_")] = flag
        flags |= {flag[2:].replace("-", "_"): flag for flag in parameter.secondary_opts}
    return flags
