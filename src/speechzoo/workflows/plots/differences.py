"""The picture of `speechzoo compare`: a panel for each score, and in it a line for each system."""

import numpy as np

from speechzoo.workflows.comparison import Result
from speechzoo.workflows.plots.picture import COLOURS, TITLES, Axes, Picture, literal, score_range

_FEWEST_FOR_A_VIOLIN = 15
_MOST_DOTS = 150


def draw_comparison(picture: Picture, results: list[Result]) -> None:
    scores = list(dict.fromkeys(result.score for result in results))
    systems = list(dict.fromkeys(result.system for result in results))
    size = (4.2 if len(scores) > 1 else 7.0, min(1.0 + 0.65 * len(systems), 40))
    panels = picture.panels(len(scores), 3, size, sharey=True)
    for panel, score in zip(panels, scores, strict=True):
        own = [result for result in results if result.score == score]
        for line, result in enumerate(own):
            _draw_system(panel, line, result, COLOURS.get(score, COLOURS["mos"]))
        if own[0].mean.value is not None:
            panel.axvline(own[0].mean.value, color="0.35", linestyle="--", linewidth=0.8)
        if own[0].is_quality or score in TITLES:
            panel.set_xlim(score_range(np.concatenate([each.values for each in own]), margin=0.1))
            panel.set_xlabel("Score (higher is better)")
            panel.locator_params(axis="x", integer=True)
        panel.set_title(literal(TITLES.get(score, score), 36), fontsize=11)
        panel.set_yticks(range(len(systems)), [literal(system, 28) for system in systems])
        panel.set_ylim(len(systems) - 0.5, -0.6)
        panel.grid(visible=False, axis="y")
    picture.save(f"Means with 95 % intervals, and differences from {systems[0]}")


def _draw_system(panel: Axes, line: int, result: Result, colour: str) -> None:
    values, mean = result.values, result.mean
    if mean.value is None:
        return
    if len(values) >= _FEWEST_FOR_A_VIOLIN and np.ptp(values) > 0:
        violin = panel.violinplot(values, [line], orientation="horizontal", showextrema=False)
        violin["bodies"][0].set(facecolor=colour, alpha=0.3)
    if len(values) <= _MOST_DOTS:
        heights = line + np.random.default_rng(0).uniform(-0.15, 0.15, len(values))
        panel.scatter(values, heights, s=9, color=colour, alpha=0.7, linewidths=0)
    if mean.low is not None:
        panel.plot([mean.low, mean.high], [line, line], color="0.1", linewidth=1.8)
    panel.plot(mean.value, line, "o", color="white", markeredgecolor="0.1", markersize=5)
    backdrop = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    across = panel.get_yaxis_transform()
    panel.text(0.015, line - 0.32, _note(result), fontsize=8, transform=across, bbox=backdrop)


def _note(result: Result) -> str:
    note, difference = f"{result.mean.value:.2f}, n = {len(result.values):,}", result.difference
    if difference is not None and difference.value is not None:
        note += f";  {difference.value:+.2f}"
    if difference is not None and difference.p is not None:
        note += ", p < 0.001" if difference.p < 0.001 else f", p = {difference.p:.3f}"
    return note
