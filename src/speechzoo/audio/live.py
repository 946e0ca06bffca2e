"""Audio that arrives in chunks, as from a microphone or a call."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.audio.arrays import MAX_CHANNELS, check_int32_scale, pcm_to_float
from speechzoo.audio.channels import ChannelSurvey
from speechzoo.audio.decoder import Samples, check_sample_rate, is_whole
from speechzoo.audio.mixing import check_level, to_mono
from speechzoo.audio.refusals import no_such_channel, several_talkers
from speechzoo.audio.sources import Channel
from speechzoo.errors import AudioError, InputError, OptionError

_INTEGER_PCM = ("int16", "int32", "int8", "uint8")
_INT32 = np.dtype(np.int32)


class LiveAudio:
    """Turns each chunk of one stream into checked mono samples.

    A bad chunk leaves the stream as it was. What was averaged cannot be taken back, so channels
    that prove to cancel or to hold different talkers end the stream with an error.
    """

    name = "the live audio"

    def __init__(self, sample_rate: int, channel: Channel = None) -> None:
        check_sample_rate(sample_rate)
        if not (channel is None or channel == "mix" or (is_whole(channel) and channel >= 0)):
            raise OptionError(
                "`channel` must be a whole number from 0, or mix, not {given!r}.",
                given=channel,
                option="channel",
            )
        self.sample_rate = int(sample_rate)
        self.closed = False
        self._is_surveyed = channel is None
        self._channel = None if channel is None or channel == "mix" else int(channel)
        self._channels: int | None = None
        self._survey: ChannelSurvey | None = None
        self._frames = self._surveyed_frames = 0
        self._int32_extremes = np.zeros(2, np.int32)

    def take(self, chunk: ArrayLike) -> Samples:
        """`[samples]` or `[samples, channels]`, float or integer PCM, as a new mono array."""
        if self.closed:
            raise InputError("This stream is closed. Start another with live().")
        data = _as_new_array(chunk)
        if data.size == 0:
            return np.zeros(0, np.float32)
        shape = (len(data), 1) if data.ndim == 1 else data.shape
        if len(shape) != 2 or shape[1] != self._channels:
            self._check_layout(shape)
        samples = pcm_to_float(data)
        mono = samples if data.ndim == 1 else to_mono(samples, self._channel)
        check_level(
            samples if self._is_surveyed else mono, self.name, self._frames, self.sample_rate
        )
        self._channels = shape[1]
        if data.dtype == _INT32:
            seen = np.append(data, self._int32_extremes)
            self._int32_extremes = np.array([seen.min(), seen.max()])
        if self._is_surveyed and self._channels > 1:
            self._hear_channels(samples)
        self._frames += len(mono)
        return mono

    def put_back(self, samples: Samples) -> None:
        """Expect again what `take` has just given, which could not be used."""
        self._frames -= len(samples)

    def close(self) -> None:
        was_closed, self.closed = self.closed, True
        check_int32_scale(self._int32_extremes, self.name)  # Till now, it may just have been quiet.
        if self._survey is not None and not was_closed:
            self._survey.close()
            self._check_channels(self._survey)

    def _hear_channels(self, samples: Samples) -> None:
        self._survey = self._survey or ChannelSurvey(self.sample_rate, samples.shape[1])
        new = samples[self._surveyed_frames - self._frames :]  # Not what was put back.
        self._surveyed_frames += len(new)
        if len(new) and self._survey.push(new):
            self._check_channels(self._survey)

    def _check_channels(self, survey: ChannelSurvey) -> None:
        if len(survey.talkers()) > 1:
            self.closed = True
            raise several_talkers(self.name)
        if survey.only_channel() is not None:
            self.closed = True
            raise AudioError(
                "{path} has channels that cancel or echo each other. Choose one with `channel`.",
                path=self.name,
                option="channel",
            )

    def _check_layout(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or shape[1] > MAX_CHANNELS:
            raise AudioError(
                f"A chunk must be [samples] or [samples, channels], but has shape {shape}. If its "
                "channels come first, transpose it."
            )
        if self._channels is not None:
            raise AudioError(
                f"{self.name} changed from {self._channels} to {shape[1]} channels. "
                "Give every chunk as [samples, channels], with the same channels."
            )
        if self._channel is not None and self._channel >= shape[1]:
            raise no_such_channel(self.name, self._channel, shape[1])


def _as_new_array(chunk: ArrayLike) -> NDArray[np.number]:
    """A copy, because audio callbacks hand over the same buffer again and again."""
    try:
        data = np.asarray(chunk).copy()
    except ValueError:
        found = "rows of unequal length"
    else:
        # NumPy reads these as uint8, whatever samples they hold.
        is_bytes = data.itemsize == 1 and isinstance(chunk, bytearray | memoryview)
        if not is_bytes and (data.dtype.kind == "f" or data.dtype.name in _INTEGER_PCM):
            return data
        found = "bytes" if is_bytes else f"{type(chunk).__name__} (dtype {data.dtype})"
    raise AudioError(
        f"A chunk must be an array of floats, or of {', '.join(_INTEGER_PCM)} PCM, not {found}. "
        "For bytes of 16-bit PCM, pass numpy.frombuffer(data, 'int16')."
    )
