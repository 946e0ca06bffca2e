"""What is done to each file. A job is plain data, so that it can be sent to any worker."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from speechzoo.audio import Audio
from speechzoo.bundle import Bundle
from speechzoo.errors import (
    AudioError,
    BundleError,
    InputError,
    SpeechZooError,
    UsageError,
    first_line,
)
from speechzoo.loading import load
from speechzoo.notices import collect_warnings
from speechzoo.tables.delimited import Row

SCORE_COLUMNS = {
    "mos": "mos_pred",
    "noisiness": "noi_pred",
    "discontinuity": "dis_pred",
    "coloration": "col_pred",
    "loudness": "loud_pred",
}
_TINY_CLIP = Audio(np.full(16, 0.1, np.float32), 16_000)


@dataclass(frozen=True)
class Outcome:
    """What became of one file: its rows, or why there are none."""

    rows: list[Row] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """A bundle, and the options of the verb that is called on each file."""

    command: ClassVar[str]
    path_column: ClassVar[str] = "path"

    bundle: Bundle
    options: dict[str, Any]
    providers: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The names of the values in each row."""
        raise NotImplementedError

    @property
    def model_name(self) -> str:
        return self.bundle.manifest.name

    def rows(self, model: Any, path: str) -> list[Row]:
        raise NotImplementedError

    def load(self, threads: int) -> Any:
        model = load(self.bundle.folder, threads=threads, providers=self.providers or None)
        if model.bundle.manifest.fingerprint != self.bundle.manifest.fingerprint:
            raise BundleError(
                f"{self.bundle.folder} is not the bundle that this run began with. "
                "Every worker must see the same files."
            )
        try:
            self.try_options(model)
        except AudioError:
            pass  # About the made-up clip, so the options were accepted.
        except InputError as error:
            name, _, rest = str(error).partition(" ")
            flag = f"--{name.replace('_', '-')}" if name in self.options else name
            raise UsageError(f"{flag} {rest}") from error
        return model

    def try_options(self, model: Any) -> None:
        """Call the verb on a tiny clip, so that a bad option ends the run and not every file."""

    def process(self, model: Any, path: str) -> Outcome:
        """Run on one file. Whatever is wrong with it becomes the outcome's error."""
        with collect_warnings() as messages:
            try:
                return Outcome(self.rows(model, path), None, messages)
            except SpeechZooError as error:
                problem = str(error)
            except Exception as error:  # One odd file must not end a run over a million.
                if os.environ.get("SPEECHZOO_DEBUG"):
                    raise
                problem = f"{path} failed with {type(error).__name__}: {first_line(error)}."
        return Outcome([], problem, messages)


class ScoreJob(Job):
    """NISQA's scores, for a whole file or for each window of it."""

    command = "score"
    path_column = "deg"

    @property
    def columns(self) -> list[str]:
        scores = list(SCORE_COLUMNS.values())[: len(self.bundle.manifest.settings["outputs"])]
        return ["start", "end", *scores] if "window" in self.options else scores

    @property
    def model_name(self) -> str:
        return str(self.bundle.manifest.settings.get("name") or self.bundle.manifest.name)

    def try_options(self, model: Any) -> None:
        if "window" in self.options:
            next(model.score_windows(_TINY_CLIP, **self.options | {"channel": None}))

    def rows(self, model: Any, path: str) -> list[Row]:
        if "window" not in self.options:
            return [_score_row(model.score(path, **self.options))]
        return [
            {"start": window.start, "end": window.end, **_score_row(window)}
            for window in model.score_windows(path, **self.options)
        ]


class DetectJob(Job):
    """One row for each stretch of speech."""

    command = "detect"

    @property
    def columns(self) -> list[str]:
        return ["start", "end"]

    def try_options(self, model: Any) -> None:
        model.detect(_TINY_CLIP, **self.options | {"channel": None})

    def rows(self, model: Any, path: str) -> list[Row]:
        segments = model.detect(path, **self.options)
        return [{"start": s.start, "end": s.end} for s in segments]


class TranscribeJob(Job):
    """One row with the text and the timed words."""

    command = "transcribe"

    @property
    def columns(self) -> list[str]:
        return ["text", "words"]

    def rows(self, model: Any, path: str) -> list[Row]:
        transcript = model.transcribe(path, **self.options)
        return [{"text": transcript.text, "words": [asdict(word) for word in transcript.words]}]


def _score_row(scores: Any) -> Row:
    """Each score with the digits that float32 holds, as the original writes them."""
    values = {column: getattr(scores, name) for name, column in SCORE_COLUMNS.items()}
    return {name: float(str(np.float32(v))) for name, v in values.items() if v is not None}
