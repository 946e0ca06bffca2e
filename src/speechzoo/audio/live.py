"""Audio that arrives in chunks, as from a microphone or a call."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.audio.arrays import MAX_CHANNELS, pcm_to_float
from speechzoo.audio.decoder import Samples
from speechzoo.audio.levels import Mixer
from speechzoo.audio.reader import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, is_whole
from speechzoo.audio.sources import Channel
from speechzoo.errors import AudioError, InputError, OptionError

_INTEGER_PCM = ("int16", "int32", "int8", "uint8")


class LiveAudio:
    """Turns each chunk of one stream into checked mono samples.

    A chunk that is refused leaves the stream as it was.
    """

    name = "the live audio"

    def __init__(self, sample_rate: int, channel: Channel = None) -> None:
        channel = None if channel == "mix" else channel
        rates = range(MIN_SAMPLE_RATE, MAX_SAMPLE_RATE + 1)
        if not (is_whole(sample_rate) and int(sample_rate) in rates):
            raise OptionError(
                f"`sample_rate` must be a whole number of hertz from {MIN_SAMPLE_RATE:,} to "
                f"{MAX_SAMPLE_RATE:,}, not {sample_rate!r}."
            )
        if channel is not None and not (is_whole(channel) and channel >= 0):
            raise OptionError(f"`channel` must be a whole number from 0, not {channel!r}.")
        self.sample_rate = int(sample_rate)
        self.closed = False
        self._channel = None if channel is None else int(channel)
        self._channels: int | None = None
        self._mixer = Mixer(self.name, self.sample_rate, self._channel)

    def take(self, chunk: ArrayLike) -> Samples:
        """`[samples]` or `[samples, channels]`, float or integer PCM, as a new mono array."""
        if self.closed:
            raise InputError("This stream is closed. Start another with live().")
        data = _as_new_array(chunk)
        if data.size == 0:
            return np.zeros(0, np.float32)
        frames = data[:, None] if data.ndim == 1 else data
        if frames.ndim != 2 or frames.shape[1] != self._channels:
            self._check_layout(frames.shape)
        was_over_scale = self._mixer.is_over_scale
        mono = self._mixer.mix(pcm_to_float(frames))
        self._channels = frames.shape[1]
        if self._mixer.is_over_scale and not was_over_scale:
            self._mixer.warn_about_level()  # now, because the stream may go on for hours
        return mono

    def close(self) -> None:
        self.closed = True
        if self._mixer.frames and not self._mixer.is_over_scale:
            self._mixer.warn_about_level()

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
            raise AudioError(
                f"{self.name} has no channel {self._channel}: it has {shape[1]}, counted from 0. "
                "Choose one of those, or none to average them."
            )


def _as_new_array(chunk: ArrayLike) -> NDArray[np.number]:
    """A copy, because audio callbacks hand over the same buffer again and again."""
    try:
        data = np.asarray(chunk).copy()
    except ValueError:
        found = "rows of unequal length"
    else:
        # NumPy reads these as uint8, whatever samples they hold.
        is_bytes = isinstance(chunk, bytearray | memoryview) and data.itemsize == 1
        if not is_bytes and (data.dtype.kind == "f" or data.dtype.name in _INTEGER_PCM):
            return data
        found = "bytes" if is_bytes else f"{type(chunk).__name__} (dtype {data.dtype})"
    raise AudioError(
        f"A chunk must be an array of floats, or of {', '.join(_INTEGER_PCM)} PCM, not {found}. "
        "For bytes of 16-bit PCM, pass numpy.frombuffer(data, 'int16')."
    )
