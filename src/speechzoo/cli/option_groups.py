"""Giving a command the flags of a dataclass of options, which Typer cannot do by itself."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, get_args


def with_run_options(
    help: Mapping[str, str] | None = None, *, without: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make flags of the fields of a function's first parameter, a `Run`, beside its own.

    Args:
        help: Other help for some of the group's options, by name.
        without: The group's options that the command lacks, or declares in its own way.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        first, *own = inspect.signature(function).parameters.values()
        group = first.annotation
        shared = {
            name: _with_help(parameter, (help or {}).get(name))
            for name, parameter in inspect.signature(group).parameters.items()
            if name not in without
        }

        @functools.wraps(function)
        def command(**arguments: object) -> None:
            function(group(**{name: arguments.pop(name) for name in shared}), **arguments)

        # Typer makes the flags from a function's signature, so give `command` the joint one.
        own = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        parameters = [*own, *shared.values()]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(command).update(__signature__=inspect.Signature(parameters))
        return command

    return decorate


def _with_help(parameter: inspect.Parameter, help: str | None) -> inspect.Parameter:
    if help is None:
        return parameter
    kind, declaration = get_args(parameter.annotation)
    declaration = copy.copy(declaration)
    declaration.help = help
    return parameter.replace(annotation=Annotated[kind, declaration])
