"""Stretches of speech as rows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.task import SileroVad


@dataclass(frozen=True)
class SegmentRows(Rows[SileroVad]):
    command = "detect"
    columns = (Column("start", 8, number=True), Column("end", 8, number=True))

    channel: int | None
    options: DetectOptions

    def compute(self, model: SileroVad, request: Request) -> Iterator[Row]:
        for segment in model.detect(request.audio, channel=self.channel, **asdict(self.options)):
            yield {"start": segment.start, "end": segment.end}
