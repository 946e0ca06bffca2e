"""Keeping a spreadsheet from running a cell as a formula, and undoing that when we read it back."""

import re
from collections.abc import Collection

_FORMULA = re.compile(r"'* *[=+\-@\t\r]")
"""Also after apostrophes of its own, so that ours can be told from those."""
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|[+-]", re.ASCII)


def guarded(text: str, *, is_path: bool = False) -> str:
    """Text that a spreadsheet shows as it is. A path stays a valid path."""
    if not _FORMULA.match(text):
        return text
    if is_path and text != "-":
        return f"./{text}"
    return text if _NUMBER.fullmatch(text) else f"'{text}"


def unguarded(cell: str, *, is_path: bool = False) -> str:
    text = cell.removeprefix("./" if is_path else "'")
    return text if guarded(text, is_path=is_path) == cell else cell


def are_results(columns: Collection[str]) -> bool:
    """Whether a table has the columns that we end our results with."""
    return "model" in columns and ("error" in columns or "mos_pred" in columns)
