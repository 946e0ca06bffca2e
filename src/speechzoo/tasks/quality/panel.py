"""One or several quality models that score the same audio, which is decoded once."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_type_hints

import numpy as np

from speechzoo.audio import Audio
from speechzoo.batch.rows import Row
from speechzoo.batch.steps import ALONE
from speechzoo.bundle.location import Location
from speechzoo.bundle.providers import Providers
from speechzoo.errors import UsageError
from speechzoo.tasks.quality.scores import Scores
from speechzoo.tasks.quality.settings import QualitySettings
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.quality.windows import Window
from speechzoo.tasks.registry import task_class
from speechzoo.tasks.resolver import ModelLoader


@dataclass(frozen=True)
class Panel:
    """The loaded models, and for each the columns of its scores."""

    models: Sequence[QualityModel]
    columns: Sequence[dict[str, str]]

    @property
    def strictest(self) -> QualitySettings:
        """Of the model that needs the longest clip, whose windows therefore suit all."""
        return max((model.settings for model in self.models), key=lambda each: each.min_seconds)

    def clip_row(self, clip: Audio) -> Row:
        return self.row([model.score_clip(clip) for model in self.models])

    def window_row(self, window: Window) -> Row:
        scores = self.row([model.score_window(window) for model in self.models])
        return {"start": window.start, "end": window.end} | scores

    def row(self, results: Sequence[Scores]) -> Row:
        """The cells for one result of each model."""
        return {
            column: cell(getattr(scores, name))
            for scores, columns in zip(results, self.columns, strict=True)
            for name, column in columns.items()
        }


@dataclass(frozen=True)
class PanelLoader:
    """Stands for a `Panel` until it is needed. For one model, a run sees just that model."""

    loaders: Sequence[ModelLoader[QualityModel]]

    def __post_init__(self) -> None:
        names = [loader.name for loader in self.loaders]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UsageError(
                "`model` names two models called {name}, whose columns would be the same. Leave "
                "one out, or export it under another name.",
                name=twice[0],
                option="model",
            )

    @cached_property
    def settings(self) -> list[QualitySettings]:
        return [settings_of(loader) for loader in self.loaders]

    @property
    def columns(self) -> list[dict[str, str]]:
        """By model and score: a lone model's own columns, or else `MODEL_SCORE`."""
        if len(self.loaders) == 1:
            return [self.settings[0].columns]
        return [
            {score: f"{loader.name}_{score}" for score in settings.outputs}
            for loader, settings in zip(self.loaders, self.settings, strict=True)
        ]

    @property
    def name(self) -> str:
        return ",".join(loader.name for loader in self.loaders)

    @property
    def source(self) -> str:
        return ",".join(loader.source for loader in self.loaders)

    @property
    def identity(self) -> str:
        """Messages show only its start, which must change with any of the models."""
        joined = ",".join(loader.identity for loader in self.loaders)
        return joined if len(self.loaders) == 1 else hashlib.sha256(joined.encode()).hexdigest()

    @property
    def locations(self) -> list[Location]:
        return [loader.location for loader in self.loaders]

    @property
    def providers(self) -> Providers:
        return self.loaders[0].providers

    @property
    def gains_by_batches(self) -> bool:
        """Whether every model does, on a CPU."""
        tasks = (task_class(loader.location.outline.task) for loader in self.loaders)
        return all(task.batching != ALONE for task in tasks)

    def load(self, threads: int) -> Panel:
        return Panel([loader.load(threads) for loader in self.loaders], self.columns)


def settings_of(loader: ModelLoader[QualityModel]) -> QualitySettings:
    """A model's settings, in its family's record, without fetching its weights."""
    task = task_class(loader.location.outline.task)
    kind: type[QualitySettings] = get_type_hints(task)["settings"]
    return loader.settings(kind)


def cell(score: float) -> float | None:
    """The digits that float32 holds: 4.2, and not 4.199999809265137. Silence has an empty cell."""
    return None if math.isnan(score) else float(str(np.float32(score)))
