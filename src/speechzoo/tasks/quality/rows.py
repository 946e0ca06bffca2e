"""The scores of one or several quality models as rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from speechzoo.audio import Audio, open_audio, read_audio
from speechzoo.audio.live import LiveAudio
from speechzoo.audio.raw import RawPcm
from speechzoo.audio.sources import Channel
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.errors import AudioError
from speechzoo.tasks.quality.live import LiveScorer
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.panel import Panel, PanelLoader
from speechzoo.tasks.quality.task import TOO_LONG
from speechzoo.tasks.quality.windows import WindowCutter, windows_of


@dataclass(frozen=True)
class ScoreRows(Rows[Panel]):
    """One row for each input or, with `windows`, for each window of it."""

    command = "score"
    path_column = "deg"  # NISQA's name for it, short for "degraded"

    loader: PanelLoader
    channel: Channel = None
    windows: WindowOptions | None = None

    def __post_init__(self) -> None:
        if self.windows is not None:
            for settings in self.loader.settings:
                self.windows.check(settings)

    @property
    def score_columns(self) -> list[str]:
        return [column for columns in self.loader.columns for column in columns.values()]

    @property
    def columns(self) -> list[Column]:
        times = [] if self.windows is None else ["start", "end"]
        return [Column(name, width=8, number=True) for name in times + self.score_columns]

    @property
    def model_name(self) -> str:
        first, *others = self.loader.settings
        return first.name if first.name and not others else self.loader.name

    @property
    def batch_size(self) -> int:
        """Enough to find clips of like length. With windows, each input keeps its file open."""
        if not self.loader.gains_by_batches:
            return 1
        return 128 if self.windows is None else 32

    def compute(self, model: Panel, request: Request) -> Iterable[Row]:
        if self.windows is not None:
            return self._window_rows(model, request, self.windows)
        longest = min(each.max_seconds for each in model.models)
        clip = read_audio(request.audio, channel=self.channel, max_seconds=longest, hint=TOO_LONG)
        return [self._clip_row(model, clip)]

    def _clip_row(self, panel: Panel, clip: Audio) -> Row:
        return panel.clip_row(clip)

    def _window_rows(self, panel: Panel, request: Request, options: WindowOptions) -> Iterator[Row]:
        recording = open_audio(request.audio, channel=self.channel)
        mos = panel.columns[0]["mos"]
        is_all_silent = True
        for row in map(panel.window_row, windows_of(recording, options, panel.strictest)):
            is_all_silent &= row[mos] is None
            yield row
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

    def _window_rows(self, panel: Panel, request: Request, options: WindowOptions) -> Iterator[Row]:
        audio = LiveAudio(self.pcm.sample_rate, self.channel)
        cutter = WindowCutter(options, panel.strictest, audio.sample_rate, audio.name)
        live = LiveScorer(audio, cutter, panel.window_row)
        for chunk in self.pcm.chunks(request.audio):
            yield from live.push(chunk)
        yield from live.close()
