"""The rows of NISQA's `run_predict.py`, with its way of reading a file."""

from collections.abc import Iterator

import soundfile

from speechzoo.audio import Audio, open_audio, read_audio
from speechzoo.audio.sources import Channel, Excerpt
from speechzoo.batch.rows import Request, Row
from speechzoo.tasks.quality.rows import ScoreRows, score_row
from speechzoo.tasks.quality.task import QualityModel


class PredictRows(ScoreRows):
    """Silence is scored, and channels are averaged whatever they hold."""

    command = "run-predict"

    def compute(self, model: QualityModel, request: Request) -> Iterator[Row]:
        [scores] = model.predict([_read_as_original(request.audio, self.channel)])
        yield score_row(model, scores)


def _read_as_original(audio: Excerpt, channel: Channel) -> Audio:
    """As `librosa.load` does: libsndfile's samples at any level, or else FFmpeg's."""
    with open_audio(audio, channel="mix") as stream:  # refuses a file that is missing or cut short
        name, channels = stream.name, stream.channels
    if channel is None or channels == 1:  # A mono file ignores the channel.
        channel = "mix"
    elif channel in range(-channels, 0):  # A negative one counts back.
        channel = int(channel) + channels

    if isinstance(audio.source, str) and channel in ("mix", *range(channels)):
        try:
            frames, rate = soundfile.read(audio.source, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            pass
        else:
            return Audio(
                frames.mean(axis=1) if channel == "mix" else frames[:, channel], rate, name
            )
    return read_audio(audio, channel=channel)
