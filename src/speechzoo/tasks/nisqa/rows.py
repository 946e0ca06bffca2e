"""NISQA's scores as rows, in the original's columns."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from speechzoo.audio import open_audio
from speechzoo.audio.raw import RawPcm
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.tasks.nisqa.options import WindowOptions
from speechzoo.tasks.nisqa.scores import Scores, WindowScores
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo.tasks.nisqa.task import Nisqa

SCORE_COLUMNS = {
    "mos": "mos_pred",
    "noisiness": "noi_pred",
    "discontinuity": "dis_pred",
    "coloration": "col_pred",
    "loudness": "loud_pred",
}


@dataclass(frozen=True)
class ScoreRows(Rows[Nisqa]):
    """One row for each input or, with `windows`, for each window of it."""

    command = "score"
    path_column = "deg"  # the original's name, for "degraded"

    channel: int | None = None
    windows: WindowOptions | None = None

    def __post_init__(self) -> None:
        if self.windows is not None:
            self.windows.check(self._settings)

    @property
    def columns(self) -> list[Column]:
        times = [] if self.windows is None else ["start", "end"]
        scores = [SCORE_COLUMNS[name] for name in self._settings.outputs]
        return [Column(name, width=8, number=True) for name in times + scores]

    @property
    def model_name(self) -> str:
        return self._settings.name or super().model_name

    def compute(self, model: Nisqa, request: Request) -> Iterator[Row]:
        if self.windows is None:
            yield score_row(model.score(request.audio, channel=self.channel))
        else:
            options = dataclasses.asdict(self.windows)
            for scores in model.score_windows(request.audio, channel=self.channel, **options):
                yield score_row(scores)

    @property
    def _settings(self) -> NisqaSettings:
        return self.loader.bundle.settings(NisqaSettings)


@dataclass(frozen=True, kw_only=True)
class LiveScoreRows(ScoreRows):
    """The same rows for raw PCM, each as soon as its window is over."""

    incremental = True

    pcm: RawPcm

    def compute(self, model: Nisqa, request: Request) -> Iterator[Row]:
        options = dataclasses.asdict(self.windows or WindowOptions())
        live = model.live(self.pcm.sample_rate, channel=self.channel, **options)
        for chunk in self.pcm.chunks(request.audio):
            yield from map(score_row, live.push(chunk))
        yield from map(score_row, live.close())


class PredictRows(ScoreRows):
    """As in `run_predict.py`, a mono file ignores the channel, and a negative one counts back."""

    command = "run-predict"

    def compute(self, model: Nisqa, request: Request) -> Iterator[Row]:
        channel = self.channel
        if channel is not None:
            with open_audio(request.audio) as stream:
                count = stream.channels
            if count == 1:
                channel = None
            elif -count <= channel < 0:
                channel += count
        yield score_row(model.score(request.audio, channel=channel))


def score_row(scores: Scores) -> Row:
    """Each score with the digits that float32 holds, as the original writes them."""
    row = {"start": scores.start, "end": scores.end} if isinstance(scores, WindowScores) else {}
    for name, column in SCORE_COLUMNS.items():
        if (score := getattr(scores, name)) is not None:
            row[column] = float(str(np.float32(score)))  # 4.2, and not 4.199999809265137
    return row
