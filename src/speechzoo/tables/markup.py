"""Tables to paste into a page or a paper. Every cell stays plain text."""

import re
from abc import abstractmethod

from speechzoo.tables.formats import Format, escape_controls
from speechzoo.tables.items import Row

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|~&$]")
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # At the start of a row, these two would belong to the `\\` before it.
        "*": "{*}",
    }
)


class _Markup(Format):
    appendable = False

    def render(self, rows: list[Row]) -> str:
        return "".join(self._line([row.get(name) for name in self.columns]) for row in rows)

    @abstractmethod
    def _line(self, values: list[object]) -> str: ...


class Markdown(_Markup):
    """As GitHub reads it."""

    name = "markdown"

    def header(self) -> str:
        rules = ["---:" if column.number else "---" for column in self.columns.values()]
        return self._line([*self.columns]) + f"|{'|'.join(rules)}|\n"

    def _line(self, values: list[object]) -> str:
        cells = (_MARKDOWN_SIGNS.sub(r"\\\g<0>", _shown(value)) for value in values)
        return f"| {' | '.join(cells)} |\n"


class Latex(_Markup):
    """A `tabular` that needs no package."""

    name = "latex"

    def header(self) -> str:
        alignment = "".join("r" if column.number else "l" for column in self.columns.values())
        return f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{self._line([*self.columns])}\\hline\n"

    def footer(self) -> str:
        return "\\hline\n\\end{tabular}\n"

    def _line(self, values: list[object]) -> str:
        cells = (_shown(value).translate(_LATEX_SIGNS) for value in values)
        return " & ".join(cells) + " \\\\\n"


MARKUP: dict[str, type[Format]] = {format.name: format for format in (Markdown, Latex)}


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else escape_controls(str(value))
