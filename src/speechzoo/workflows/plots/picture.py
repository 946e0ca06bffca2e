"""A figure and the file that it goes to, and what all our pictures share."""

import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.batch.output import protect_inputs
from speechzoo.errors import UsageError, require
from speechzoo.files import atomic_output, expand_home
from speechzoo.tables.formats import escape_controls

Axes = Any  # matplotlib is imported only when a picture is asked for.

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
TITLES = {
    "mos": "MOS",
    "noi": "Noisiness",
    "dis": "Discontinuity",
    "col": "Coloration",
    "loud": "Loudness",
}
# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = dict(zip(TITLES, ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"), strict=True))


class Picture:
    """A file to draw to, checked before the work that it will show begins."""

    def __init__(
        self,
        path: Path,
        *,
        overwrite: bool,
        results: Path | None = None,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path = expand_home(path)
        if self.path.suffix.lower() not in _SUFFIXES:
            text = "`plot` cannot write {path}. Name a .png, .svg or .pdf file."
            raise UsageError(text, path=path, option="plot")
        if results is not None and results.resolve() == self.path.resolve():
            text = "`plot` and `output` both name {path}. Give each its own file."
            raise UsageError(text, path=path, option="plot")
        protect_inputs([self.path], inputs)
        if self.path.is_dir():
            raise UsageError("{path} is a folder. Give a file name.", path=path)
        if self.path.exists() and not overwrite:
            text = "{path} exists. Choose another name, or pass `overwrite`."
            raise UsageError(text, path=path, option="overwrite")
        self._figures = require("matplotlib.figure", "plot")

    def panels(
        self, count: int, columns: int, size: tuple[float, float], **options: object
    ) -> list[Axes]:
        """A new figure's axes, row by row, each `size` inches."""
        columns = min(columns, count)
        rows = math.ceil(count / columns)
        inches = (max(5.0, size[0] * columns), size[1] * rows + 0.5)
        self.figure = self._figures.Figure(figsize=inches, layout="constrained")
        axes = self.figure.subplots(rows, columns, squeeze=False, **options).ravel()
        for unused in axes[count:]:
            unused.remove()
        for panel in axes[:count]:
            panel.spines[["top", "right"]].set_visible(False)
            panel.grid(color="0.92")
            panel.set_axisbelow(True)
        return list(axes[:count])

    def save(self, title: str) -> None:
        self.figure.suptitle(literal(title))
        with atomic_output(self.path, overwrite=True) as partial, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.figure.savefig(partial, dpi=130)


def score_range(scores: ArrayLike, margin: float = 0.0) -> tuple[float, float]:
    """1 to 5, widened for scores that lie outside it."""
    return min(1.0, float(np.min(scores))) - margin, max(5.0, float(np.max(scores))) + margin


def literal(text: str, most: int = 100) -> str:
    """A name as it is spelled: matplotlib would read `$...$` as mathematics."""
    text = escape_controls(text)
    return (text if len(text) <= most else "…" + text[1 - most :]).replace("$", r"\$")
