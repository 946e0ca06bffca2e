"""The rows of NISQA's `run_predict.py`, with its way of reading a file."""

from collections.abc import Iterator
from pathlib import Path

from speechzoo.audio import Audio, read_audio
from speechzoo.audio.as_librosa import read_as_librosa
from speechzoo.audio.refusals import no_such_channel
from speechzoo.audio.sources import Channel, Excerpt
from speechzoo.batch.rows import Request, Row
from speechzoo.tasks.quality.panel import Panel
from speechzoo.tasks.quality.rows import ScoreRows


class PredictRows(ScoreRows):
    """Silence is scored, and channels are averaged whatever they hold."""

    command = "run-predict"

    def compute(self, model: Panel, request: Request) -> Iterator[Row]:
        [nisqa] = model.models
        yield model.row([nisqa.predict_one(_read_as_original(request.audio, self.channel))])


def _read_as_original(audio: Excerpt, channel: Channel) -> Audio:
    path = Path(audio.source) if isinstance(audio.source, str) else None
    decoded = read_as_librosa(path) if path and path.is_file() else None
    if decoded is None:
        return read_audio(audio, channel="mix" if channel is None else channel)
    frames, rate = decoded
    name, channels = audio.name or str(path), frames.shape[1]
    if channel is None or channel == "mix" or channels == 1:  # A mono file ignores the channel.
        return Audio(frames.mean(axis=1), rate, name)
    if channel not in range(-channels, channels):  # A negative one counts back.
        raise no_such_channel(name, channel, channels)
    return Audio(frames[:, channel], rate, name)
