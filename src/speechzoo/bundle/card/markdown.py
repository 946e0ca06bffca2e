"""Jinja for Markdown: every value is escaped, unless a filter says what else it is."""

import functools
import json
import re
import shlex

import jinja2
from markupsafe import Markup

from speechzoo.bundle.describe import one_line, size_text

_ADDRESS = re.compile(r"https?://[\w.~:/?#@!$&'*+,;=%-]+", re.ASCII)
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_IMPORT = re.compile(r"import [\w.]+( as \w+)?|from [\w.]+ import [\w, ]+")


@functools.cache
def templates() -> jinja2.Environment:
    # `finalize` escapes for Markdown. Jinja's own escaping, which is for HTML, then finds nothing
    # left to do; it is on so that the output of a macro or a block is not escaped again.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("speechzoo_configs", "cards"),
        autoescape=True,
        finalize=_escape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "raw": Markup,
        "python": lambda value: Markup(json.dumps(value, ensure_ascii=False)),
        "shell": lambda value: Markup(shlex.quote(value)),
        "fenced": _fenced,
        "size": size_text,
    }
    environment.tests["address"] = lambda value: bool(_ADDRESS.fullmatch(str(value)))
    return environment


def _escape(value: object) -> Markup:
    """Text that stays text: on one line, with Markdown and HTML escaped."""
    if isinstance(value, Markup):
        return value
    return Markup(_MARKUP.sub(lambda match: f"\\{match[0]}", one_line(value)))


def _fenced(text: str, language: str) -> Markup:
    """A code block whose fence is longer than any run of backticks inside it."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    body = _imports_first(text) if language == "python" else text.strip("\n")
    return Markup(f"{fence}{language}\n{body}\n{fence}")


def _imports_first(program: str) -> str:
    """A snippet is joined from blocks, each of which imports what it needs."""
    lines = [line for line in program.splitlines() if line]
    imports = {line for line in lines if _IMPORT.fullmatch(line)}
    head = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*head, "", *(line for line in lines if line not in imports)])
