"""The picture of `speechzoo evaluate`."""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial.polynomial import polyval

from speechzoo.workflows.evaluation import Agreement, DatabaseResult
from speechzoo.workflows.plots.picture import TITLES, Axes, Picture, literal, score_range


def draw_evaluation(
    picture: Picture, by_model: dict[str, list[DatabaseResult]], mapping: str
) -> None:
    """Predicted against rated: a panel for each dimension of each database and model."""
    results = [
        replace(result, database=f"{model}, {result.database}") if model else result
        for model, own in by_model.items()
        for result in own
    ]
    dimensions = list(dict.fromkeys(result.dimension for result in results))
    databases = sorted({result.database for result in results})
    places = {(result.database, result.dimension): result for result in results}
    columns = len(dimensions) if len(dimensions) > 1 else 4
    panels = picture.panels(len(databases) * len(dimensions), columns, (3.4, 3.6))
    legend: dict[str, object] = {}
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
    title = "Predicted against rated"
    picture.save(title if mapping == "none" else f"{title}; RMSE after mapping")


def _draw_agreement(panel: Axes, result: DatabaseResult, mapping: str) -> None:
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
    title = TITLES[result.dimension]
    panel.set(
        xlim=score_range(files.predicted, margin=0.1), ylim=score_range(files.rated, margin=0.1)
    )
    panel.set(xlabel=f"Predicted {title}", ylabel=f"Rated {title}")
    panel.set_box_aspect(1)
    panel.locator_params(integer=True)
    panel.set_title("\n".join([literal(result.database, 36), *notes]), fontsize=9)


def _note(kind: str, agreement: Agreement) -> str:
    r, error = (
        "-" if math.isnan(v) else f"{v:.2f}" for v in (agreement.pearson, agreement.mapped_rmse)
    )
    return f"{len(agreement.rated):,} {kind}: r {r}, RMSE {error}"
