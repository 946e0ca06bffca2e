"""The rows that `compare` computes: each file's scores, and how loud it is."""

import math
from dataclasses import dataclass

from speechzoo.audio import Audio
from speechzoo.batch.rows import Column, Row
from speechzoo.tasks.quality.panel import Panel
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.workflows.loudness import at_loudness, measure_loudness

LOUDNESS = "lufs"
MATCHED_LUFS = -26.0  # About where listening tests put speech.


@dataclass(frozen=True)
class MeteredRows(ScoreRows):
    """The loudness is the file's own, also with `match_level`."""

    match_level: bool = False

    @property
    def columns(self) -> list[Column]:
        return [*super().columns, Column(LOUDNESS, number=True)]

    def _clip_row(self, panel: Panel, clip: Audio) -> Row:
        scores = panel.clip_row(at_loudness(clip, MATCHED_LUFS) if self.match_level else clip)
        lufs = measure_loudness(clip)
        return scores | {LOUDNESS: lufs if math.isfinite(lufs) else None}
