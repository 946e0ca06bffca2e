"""Stretches of speech as rows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from speechzoo.audio.raw import RawPcm
from speechzoo.audio.sources import Channel, Excerpt
from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.tasks.silero_vad.live import SpeechEvent
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.task import SileroVad


@dataclass(frozen=True)
class SegmentRows(Rows[SileroVad]):
    command = "detect"
    columns = (
        Column("start", 8, number=True),
        Column("end", 8, number=True),
        Column("channel", number=True, added=True),
    )

    channel: Channel
    options: DetectOptions

    @property
    def batch_size(self) -> int:
        return 64

    def compute(self, model: SileroVad, request: Request) -> Iterator[Row]:
        listed = _listed_channel(request)
        for segment in model.detect(request.audio, channel=self.channel, **asdict(self.options)):
            channel = listed if segment.channel is None else segment.channel
            yield {"start": segment.start, "end": segment.end, "channel": channel}


def _listed_channel(request: Request) -> int | None:
    """The one that a list chose. The rows keep it, since they may be read as a list in turn."""
    channels = request.audio.channels if isinstance(request.audio, Excerpt) else None
    return channels[0] if channels and len(channels) == 1 else None


@dataclass(frozen=True)
class LiveSegmentRows(SegmentRows):
    """The same rows for raw PCM, each as soon as its end is certain."""

    incremental = True

    pcm: RawPcm

    def compute(self, model: SileroVad, request: Request) -> Iterator[Row]:
        events = self._events(model, request)
        for start, end in zip(events, events, strict=True):  # They alternate.
            yield {"start": start.time, "end": end.time}

    def _events(self, model: SileroVad, request: Request) -> Iterator[SpeechEvent]:
        live = model.live(self.pcm.sample_rate, channel=self.channel, **asdict(self.options))
        for chunk in self.pcm.chunks(request.audio):
            yield from live.push(chunk)
        yield from live.close()
