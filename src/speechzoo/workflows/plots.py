"""Pictures of results, drawn with matplotlib (the `plot` extra) and no display."""

import logging
import math
import warnings
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from speechzoo.batch.output import Output
from speechzoo.errors import UsageError, require
from speechzoo.files import atomic_output, expand_home
from speechzoo.tables.delimited import Row, open_table
from speechzoo.tables.formats import escape_controls
from speechzoo.tasks.nisqa.rows import ScoreRows
from speechzoo.workflows.evaluation import Comparison, DatabaseResult

logger = logging.getLogger(__name__)

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_TITLES = {
    "mos": "MOS",
    "noi": "Noisiness",
    "dis": "Discontinuity",
    "col": "Coloration",
    "loud": "Loudness",
}
# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = dict(zip(_TITLES, ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"), strict=True))
_MOST_RECORDINGS = 8
_MOST_STEPS = 120


class Picture:
    """A file to draw to, checked before the work that it will show begins."""

    def __init__(self, path: Path, *, overwrite: bool, results: Path | None = None) -> None:
        self.path = expand_home(path)
        if self.path.suffix.lower() not in _SUFFIXES:
            raise UsageError(f"--plot cannot write {path}. Name a .png, .svg or .pdf file.")
        if results is not None and results.resolve() == self.path.resolve():
            raise UsageError(f"--plot and --output both name {path}. Give each its own file.")
        if self.path.exists() and not overwrite:
            raise UsageError(f"{path} exists. Choose another name, or pass --overwrite.")
        self._figures = require("matplotlib.figure", "plot")

    def panels(self, count: int, columns: int, size: tuple[float, float], **options: Any) -> Any:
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
        return axes[:count]

    def save(self, title: str) -> None:
        self.figure.suptitle(_literal(title))
        with atomic_output(self.path, overwrite=True) as partial, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.figure.savefig(partial, dpi=130)


class ScorePlot:
    """Collects a run's rows, then draws their distributions or, for windows, their course."""

    def __init__(self, path: Path, rows: ScoreRows, output: Output) -> None:
        overwrite = output.overwrite or output.resume
        self._picture = Picture(path, overwrite=overwrite, results=output.path)
        if output.resume and output.format == "table":
            raise UsageError("--plot with --resume needs CSV or JSON Lines results, not a table.")
        self._rows = rows
        columns = [column.name for column in rows.columns]
        self._resumed = output.path if output.resume else None
        self._dimensions = [name for name in _TITLES if f"{name}_pred" in columns]
        self._clear()

    def _clear(self) -> None:
        self._scores = {name: array("f") for name in self._dimensions}
        self._recordings: dict[str, list[list[float]]] = defaultdict(list)

    def add(self, row: Row) -> None:
        if row["error"]:
            return
        scores = [float(row[f"{name}_pred"]) for name in self._dimensions]
        for name, score in zip(self._dimensions, scores, strict=True):
            self._scores[name].append(score)
        if self._rows.windows and len(self._recordings) <= _MOST_RECORDINGS:
            self._recordings[row["deg"]].append([float(row["start"]), float(row["end"]), *scores])

    def save(self) -> None:
        if self._resumed is not None:  # Some of the rows are from an earlier run.
            self._clear()
            with open_table(str(self._resumed), None, lambda cell: cell == "deg") as table:
                for _, row in table.rows:
                    self.add(row)
        count, window = len(self._scores["mos"]), self._rows.windows and self._rows.windows.window
        if not count:
            logger.info(f"No file was scored, so {self._picture.path} was not drawn.")
        elif 0 < len(self._recordings) <= _MOST_RECORDINGS:
            self._draw_courses()
            self._picture.save(f"{self._rows.model_name}, in windows of {window:g} s")
        else:
            self._draw_distributions("Windows" if window else "Files")
            unit = f"windows of {window:g} s" if window else "file" + "s" * (count != 1)
            self._picture.save(f"{self._rows.model_name}, {count:,} {unit}")

    def _draw_distributions(self, unit: str) -> None:
        values = np.array(list(self._scores.values()))
        edges = np.linspace(*_scale(values), 41 if values.shape[1] >= 200 else 21)
        size = (3.0, 2.8) if len(values) > 1 else (6.0, 3.5)
        panels = self._picture.panels(len(values), 5, size, sharey=True)
        for panel, name, scores in zip(panels, self._dimensions, values, strict=True):
            median = float(np.median(scores))
            panel.hist(scores, edges, color=_COLOURS[name], edgecolor="white", linewidth=0.4)
            panel.axvline(median, color="0.2", linestyle="--", linewidth=1)
            panel.set_title(f"{_TITLES[name]}, median {median:.2f}", fontsize=11)
            panel.set_xlabel("Score (higher is better)")
            panel.locator_params(integer=True)
        panels[0].set_ylabel(unit)

    def _draw_courses(self) -> None:
        panels = self._picture.panels(len(self._recordings), 1, (10.0, 2.8))
        for panel, (path, rows) in zip(panels, self._recordings.items(), strict=True):
            table = np.array(rows)
            unit, seconds = ("min", 60) if table[-1, 1] > 600 else ("s", 1)
            times = table[:, :2] / seconds
            steps = len(table) <= _MOST_STEPS and np.allclose(
                times[1:, 0], times[:-1, 1], atol=1e-3
            )
            for name, scores in zip(self._dimensions, table[:, 2:].T, strict=True):
                weight = (2.2 if name == "mos" else 1.0) * (1 if len(table) <= _MOST_STEPS else 0.5)
                style = {"color": _COLOURS[name], "label": _TITLES[name], "linewidth": weight}
                style["zorder"] = 3 if name == "mos" else 2
                if steps:  # Each score spans its window.
                    panel.plot(times.ravel(), scores.repeat(2), **style)
                else:
                    panel.plot(times.mean(axis=1), scores, marker="." * (len(table) < 40), **style)
            panel.set(xlim=(0, times[-1, 1]), ylim=_scale(table[:, 2:], margin=0.1))
            panel.set(xlabel=f"Time ({unit})", ylabel="Score (higher is better)")
            panel.locator_params(axis="y", integer=True)
            panel.set_title(_literal(path), loc="left", fontsize=10)
        handles, labels = panels[0].get_legend_handles_labels()
        self._picture.figure.legend(
            handles, labels, loc="outside lower center", ncols=5, frameon=False
        )


def draw_evaluation(picture: Picture, results: list[DatabaseResult], mapping: str) -> None:
    """Predicted against rated: a panel for each dimension of each database."""
    dimensions = list(dict.fromkeys(result.dimension for result in results))
    databases = sorted({result.database for result in results})
    places = {(result.database, result.dimension): result for result in results}
    columns = len(dimensions) if len(dimensions) > 1 else 4
    panels = picture.panels(len(databases) * len(dimensions), columns, (3.4, 3.6))
    legend: dict[str, Any] = {}
    for index, panel in enumerate(panels):
        row, column = divmod(index, len(dimensions))
        if (result := places.get((databases[row], dimensions[column]))) is None:
            panel.remove()
            continue
        _draw_agreement(panel, result, mapping)
        handles, labels = panel.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    picture.figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    picture.save("Predicted against rated" + "; RMSE after mapping" * (mapping != "none"))


def _draw_agreement(panel: Any, result: DatabaseResult, mapping: str) -> None:
    files, conditions = result.files, result.conditions
    panel.axline((1, 1), slope=1, color="0.7", linewidth=1, label="Equal")
    panel.scatter(
        files.predicted, files.rated, s=12 if len(files.rated) < 500 else 4, color="#0072B2",
        alpha=0.3 if conditions else 0.6, linewidths=0, rasterized=True, label="Files",
    )  # fmt: skip
    notes = [_note("files", files)]
    if conditions is not None:
        panel.scatter(
            conditions.predicted, conditions.rated, s=22, color="#E69F00", edgecolors="0.2",
            linewidths=0.5, zorder=3, label="Conditions",
        )  # fmt: skip
        notes.append(_note("conditions", conditions))
    if mapping != "none":
        span = np.linspace(files.predicted.min(), files.predicted.max(), 100)
        panel.plot(span, polyval(span, files.coefficients), color="#D55E00", label="Mapping")
    title = _TITLES[result.dimension]
    panel.set(xlim=_scale(files.predicted, margin=0.1), ylim=_scale(files.rated, margin=0.1))
    panel.set(xlabel=f"Predicted {title}", ylabel=f"Rated {title}")
    panel.set_box_aspect(1)
    panel.locator_params(integer=True)
    panel.set_title("\n".join([_literal(result.database, 36), *notes]), fontsize=9)


def _note(kind: str, comparison: Comparison) -> str:
    r, error = (
        "-" if math.isnan(v) else f"{v:.2f}" for v in (comparison.pearson, comparison.mapped_rmse)
    )
    return f"{len(comparison.rated):,} {kind}: r {r}, RMSE {error}"


def _scale(scores: Any, margin: float = 0.0) -> tuple[float, float]:
    """1 to 5, widened for scores that lie outside it."""
    return min(1.0, float(scores.min())) - margin, max(5.0, float(scores.max())) + margin


def _literal(text: str, most: int = 100) -> str:
    """A name as it is spelled: matplotlib would read `$...$` as mathematics."""
    text = escape_controls(text)
    return (text if len(text) <= most else "…" + text[1 - most :]).replace("$", r"\$")
