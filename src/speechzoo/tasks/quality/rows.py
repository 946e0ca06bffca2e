"""A quality model's scores as rows."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_type_hints

import numpy as np

from speechzoo.audio.raw import RawPcm
from speechzoo.audio.sources import Channel
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.errors import AudioError
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.scores import Scores, WindowScores
from speechzoo.tasks.quality.settings import QualitySettings
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import ModelLoader


@dataclass(frozen=True)
class ScoreRows(Rows[QualityModel]):
    """One row for each input or, with `windows`, for each window of it."""

    command = "score"
    path_column = "deg"  # NISQA's name for it, short for "degraded"

    loader: ModelLoader[QualityModel]
    channel: Channel = None
    windows: WindowOptions | None = None

    def __post_init__(self) -> None:
        if self.windows is not None:
            self.windows.check(self.settings)

    @property
    def settings(self) -> QualitySettings:
        return settings_of(self.loader)

    @property
    def columns(self) -> list[Column]:
        times = [] if self.windows is None else ["start", "end"]
        names = [*times, *self.settings.columns.values()]
        return [Column(name, width=8, number=True) for name in names]

    @property
    def model_name(self) -> str:
        return self.settings.name or super().model_name

    def compute(self, model: QualityModel, request: Request) -> Iterator[Row]:
        if self.windows is None:
            yield score_row(model, model.score(request.audio, channel=self.channel))
            return
        options = dataclasses.asdict(self.windows)
        is_all_silent = True
        for scores in model.score_windows(request.audio, channel=self.channel, **options):
            is_all_silent &= math.isnan(scores.mos)
            yield score_row(model, scores)
        if is_all_silent:
            raise AudioError(
                "{path} is digital silence in every window. Check the step that produced it.",
                path=request.name,
            )


@dataclass(frozen=True, kw_only=True)
class LiveScoreRows(ScoreRows):
    """The same rows for raw PCM, each as soon as its window is over."""

    incremental = True

    pcm: RawPcm

    def compute(self, model: QualityModel, request: Request) -> Iterator[Row]:
        options = dataclasses.asdict(self.windows or WindowOptions())
        live = model.live(self.pcm.sample_rate, channel=self.channel, **options)
        for chunk in self.pcm.chunks(request.audio):
            yield from (score_row(model, scores) for scores in live.push(chunk))
        yield from (score_row(model, scores) for scores in live.close())


def settings_of(loader: ModelLoader[QualityModel]) -> QualitySettings:
    """A model's settings, in its family's record, without fetching its weights."""
    task = task_class(loader.location.outline.task)
    kind: type[QualitySettings] = get_type_hints(task)["settings"]
    return loader.settings(kind)


def score_row(model: QualityModel, scores: Scores) -> Row:
    """The scores in the model's columns, after a window's times."""
    times = {"start": scores.start, "end": scores.end} if isinstance(scores, WindowScores) else {}
    columns = model.settings.columns
    return times | {column: _cell(getattr(scores, name)) for name, column in columns.items()}


def _cell(score: float) -> float | None:
    """The digits that float32 holds: 4.2, and not 4.199999809265137. Silence has an empty cell."""
    return None if math.isnan(score) else float(str(np.float32(score)))
