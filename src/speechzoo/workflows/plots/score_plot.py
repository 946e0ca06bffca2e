"""The picture of `speechzoo score`: distributions, or scores over time."""

import itertools
import logging
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from speechzoo.batch.output import Output
from speechzoo.errors import UsageError
from speechzoo.tables.delimited import open_table
from speechzoo.tables.items import Row
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.workflows.plots.picture import COLOURS, TITLES, Picture, literal, score_range

logger = logging.getLogger(__name__)

_MOST_RECORDINGS = 8
_MOST_STEPS = 120
_COLOURS = (*COLOURS.values(), "#D55E00", "#000000", "#F0E442", "#999999", "#882255")


class ScorePlot:
    """Collects a run's rows, then draws their distributions or, for windows, their course."""

    def __init__(self, path: Path, rows: ScoreRows, output: Output) -> None:
        overwrite = output.overwrite or output.resume
        self._picture = Picture(path, overwrite=overwrite, results=output.path)
        if output.resume and output.format == "table":
            text = "`plot` with `resume` needs CSV or JSON Lines results, not a table."
            raise UsageError(text, option="format")
        self._rows = rows
        self._resumed = output.path if output.resume else None
        self._columns = rows.score_columns
        self._colours = dict(zip(self._columns, itertools.cycle(_COLOURS)))
        self._clear()

    def _clear(self) -> None:
        self._scores = {name: array("f") for name in self._columns}
        self._recordings: dict[str, list[list[float]]] = defaultdict(list)

    def add(self, row: Row) -> None:
        if row["error"] or row[self._columns[0]] in (None, ""):  # a silent window
            return
        scores = [float(row[name]) for name in self._columns]
        for name, score in zip(self._columns, scores, strict=True):
            self._scores[name].append(score)
        if self._rows.windows and len(self._recordings) <= _MOST_RECORDINGS:
            self._recordings[row["deg"]].append([float(row["start"]), float(row["end"]), *scores])

    def save(self) -> None:
        if self._resumed is not None:  # Some of the rows are from an earlier run.
            self._clear()
            with open_table(str(self._resumed), None, lambda cell: cell == "deg") as table:
                for _, row in table.rows:
                    self.add(row)
        count = len(self._scores[self._columns[0]])
        window = self._rows.windows and self._rows.windows.window
        if not count:
            logger.info(f"No file was scored, so {self._picture.path} was not drawn.")
        elif 0 < len(self._recordings) <= _MOST_RECORDINGS:
            self._draw_courses()
            self._picture.save(f"{self._rows.model_name}, in windows of {window:g} s")
        else:
            self._draw_distributions("Windows" if window else "Files")
            unit = "file" if count == 1 else "files"
            if window:
                unit = f"windows of {window:g} s"
            self._picture.save(f"{self._rows.model_name}, {count:,} {unit}")

    def _draw_distributions(self, unit: str) -> None:
        values = np.array(list(self._scores.values()))
        edges = np.linspace(*score_range(values), 41 if values.shape[1] >= 200 else 21)
        size = (3.0, 2.8) if len(values) > 1 else (6.0, 3.5)
        panels = self._picture.panels(len(values), 5, size, sharey=True)
        for panel, name, scores in zip(panels, self._columns, values, strict=True):
            median = float(np.median(scores))
            panel.hist(scores, edges, color=self._colours[name], edgecolor="white", linewidth=0.4)
            panel.axvline(median, color="0.2", linestyle="--", linewidth=1)
            panel.set_title(f"{_title(name)}, median {median:.2f}", fontsize=11)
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
            for name, scores in zip(self._columns, table[:, 2:].T, strict=True):
                weight = 2.2 if _is_overall(name) else 1.0
                if len(table) > _MOST_STEPS:
                    weight /= 2
                style = {"color": self._colours[name], "label": _title(name), "linewidth": weight}
                style["zorder"] = 3 if _is_overall(name) else 2
                if steps:  # Each score spans its window.
                    panel.plot(times.ravel(), scores.repeat(2), **style)
                else:
                    marker = "." if len(table) < 40 else ""
                    panel.plot(times.mean(axis=1), scores, marker=marker, **style)
            panel.set(xlim=(0, times[-1, 1]), ylim=score_range(table[:, 2:], margin=0.1))
            panel.set(xlabel=f"Time ({unit})", ylabel="Score (higher is better)")
            panel.locator_params(axis="y", integer=True)
            panel.set_title(literal(path), loc="left", fontsize=10)
        handles, labels = panels[0].get_legend_handles_labels()
        self._picture.figure.legend(
            handles, labels, loc="outside lower center", ncols=5, frameon=False
        )


def _title(column: str) -> str:
    """A word for a lone model's column. `MODEL_SCORE` stays as it is."""
    score = column.removesuffix("_pred")
    return literal(column if score == column else TITLES.get(score, score.capitalize()))


def _is_overall(column: str) -> bool:
    return column == "mos_pred" or column.endswith("_mos")
