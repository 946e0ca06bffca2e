"""`speechzoo score`: speech quality for files, folders and lists."""

from pathlib import Path
from typing import Annotated

import typer

from speechzoo.batch.output import files_read, protect_inputs
from speechzoo.cli.panel import MODEL_HELP, panel_of
from speechzoo.cli.runs import LiveRun, Summary, batch_command
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.rows import LiveScoreRows, ScoreRows


@batch_command(model="nisqa", help={"model": MODEL_HELP})
def command(
    run: LiveRun,
    window: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Score over time, in windows of this length."),
    ] = None,
    hop: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The step between windows; their length by default."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the scores to a .png, .svg or .pdf file."),
    ] = None,
) -> Summary:
    """Predict speech quality. Scores run from about 1 (bad) to 5 (excellent)."""
    if hop is not None and window is None:
        raise UsageError("--hop is the step between windows, so it needs --window.")
    windows = None if window is None else WindowOptions(window=window, hop=hop)
    if (pcm := run.pcm) is None:
        rows = ScoreRows(panel_of(run), run.channel, windows)
    elif windows is None:
        raise UsageError("Raw PCM is scored as it comes, so --sample-rate needs --window.")
    else:
        rows = LiveScoreRows(panel_of(run), run.channel, windows, pcm=pcm)
    return run.process(rows) if plot is None else _process_and_plot(run, rows, plot)


def _process_and_plot(run: LiveRun, rows: ScoreRows, path: Path) -> Summary:
    from speechzoo.workflows.plots.score_plot import ScorePlot

    with run.listed() as inputs:
        protect_inputs([expand_home(path)], files_read(rows, inputs))
        plot = ScorePlot(path, rows, run.destination)
        summary = run.process(rows, inputs, observe=plot.add)
    plot.save()
    return summary
