"""Pictures of results, drawn with matplotlib (the `plot` extra) and no display."""

from speechzoo.workflows.plots.agreement import draw_evaluation
from speechzoo.workflows.plots.picture import Picture
from speechzoo.workflows.plots.scores import ScorePlot
from speechzoo.workflows.plots.systems import draw_comparison

__all__ = ["Picture", "ScorePlot", "draw_comparison", "draw_evaluation"]
