"""Audio that is already in memory: float or integer PCM, channels first or last."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples
from speechzoo.audio.refusals import unusable
from speechzoo.errors import AudioError

MAX_CHANNELS = 32
"""An axis of at most this size may be the channel axis."""
_FLOAT32 = np.dtype(np.float32)


class ArrayDecoder:
    """Presents `[frames, channels]` as a recording. The caller's data is never modified."""

    def __init__(self, frames: NDArray[Any], sample_rate: int) -> None:
        self._data = frames
        self.sample_rate = sample_rate
        self.channels: int = self._data.shape[1]
        self.frames: int | None = len(self._data)

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        for first in range(start, len(self._data), size):
            yield pcm_to_float(self._data[first : first + size])


def pcm_to_float(data: NDArray[Any]) -> Samples:
    """Convert samples to float32 with a full scale of 1."""
    if data.dtype is _FLOAT32:
        return data
    if data.dtype.kind == "f":
        with np.errstate(over="ignore"):  # An overflow becomes infinity, which the reader reports.
            return data.astype(np.float32)
    full_scale = np.float32(2 ** (8 * data.dtype.itemsize - 1))
    samples = data.astype(np.float32)
    if data.dtype.kind == "u":
        samples -= full_scale
    samples *= 1 / full_scale  # Exact, for a power of two.
    return samples


def frames_of(audio: Any, name: str) -> NDArray[Any]:
    """A caller's array, tensor or list as `[frames, channels]`."""
    return _frames_first(_as_pcm(audio, name), name)


def _as_pcm(audio: Any, name: str) -> NDArray[Any]:
    if hasattr(audio, "detach"):  # A PyTorch tensor may be on a device, or need gradients.
        audio = audio.detach().cpu()
    try:
        data = np.asarray(audio)
    except (TypeError, ValueError) as error:
        raise unusable(
            name,
            "is not a rectangular block of numbers. Pass one clip, as a path or a float array.",
        ) from error
    kind, size = data.dtype.kind, data.dtype.itemsize
    if kind not in "fiu":
        raise AudioError(
            f"Audio must be a path or an array of real numbers, not {type(audio).__name__} "
            f"(dtype {data.dtype})."
        )
    if (kind == "i" and size > 4) or (kind == "u" and size > 1):
        raise unusable(
            name,
            f"has dtype {data.dtype}, whose full scale is ambiguous. Pass floats between -1 "
            "and 1, or PCM as int16, int32, int8 or uint8.",
        )
    if (kind, size) == ("i", 4) and data.size:
        check_int32_scale(data, name)
    return data


def check_int32_scale(data: NDArray[Any], name: str) -> None:
    """Some libraries put 16-bit or 24-bit samples into int32 without scaling them up."""
    peak = max(int(data.max()), -int(data.min()))
    if 0 < peak <= 2**15:
        bits, advice = 16, "pass it as int16"
    elif peak <= 2**23 and (data & 0xFF).any():  # Scaled up, 24-bit samples end in a zero byte.
        bits, advice = 24, "multiply it by 256"
    else:
        return
    raise unusable(
        name,
        f"is int32 but stays within the int{bits} range, so its full scale is ambiguous. If it is "
        f"{bits}-bit PCM, {advice}. If it is really that quiet, divide it by 2**31.",
    )


def _frames_first(data: NDArray[Any], name: str) -> NDArray[Any]:
    """Arrange the array as `[frames, channels]`."""
    if data.ndim == 0:
        raise AudioError("Audio must be a path or an array of samples, not a single number.")
    if data.size == max(data.shape) or data.size == 0:
        return data.reshape(-1, 1)
    if data.ndim > 2:
        raise unusable(
            name,
            f"has shape {data.shape}. Pass one clip at a time, as [samples], "
            "[channels, samples] or [samples, channels].",
        )
    rows, columns = data.shape
    if (rows <= MAX_CHANNELS) == (columns <= MAX_CHANNELS):
        raise unusable(
            name,
            f"has shape {data.shape}, so it is ambiguous which axis holds the channels: "
            f"exactly one axis must have at most {MAX_CHANNELS} entries. Pass a single channel.",
        )
    return data.T if rows <= MAX_CHANNELS else data
