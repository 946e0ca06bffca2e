"""Checking features and codes, since the network turns any numbers into some sound."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.errors import InputError
from speechzoo.notices import warn

Array = NDArray[Any]

# Natural-log mel runs from its floor of -16.1 to about 7 for a full-scale tone.
_PLAUSIBLE_LOG_MEL = 30.0


def as_array(value: Any, noun: str) -> Array:
    if hasattr(value, "detach"):  # a PyTorch tensor may be on a device, or need gradients
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {noun} are not a rectangular array. Give clips of unequal length to decode_batch."
        ) from error
    if array.dtype.kind not in "fiu":
        raise InputError(
            f"The {noun} must be an array of real numbers, not {type(value).__name__} of dtype "
            f"{array.dtype}. Read a .npy file with numpy.load; give audio to resynthesize."
        )
    return array


class Features:
    """The input of a mel model."""

    noun = "features"

    def __init__(self, channels: int) -> None:
        self._channels = channels

    def check_shape(self, array: Array) -> None:
        wanted = f"[{self._channels}, frames] or [batch, {self._channels}, frames]"
        if array.ndim not in (2, 3):
            raise InputError(f"Features must be {wanted}, but have shape {list(array.shape)}.")
        if array.shape[-2] != self._channels:
            advice = "Use the model that these features were made for."
            if array.shape[-1] == self._channels:
                advice = "They look transposed: swap the last two axes."
            raise InputError(
                f"This model takes {self._channels} channels, as {wanted}, but the features have "
                f"shape {list(array.shape)}. {advice}"
            )

    def check_values(self, array: Array, start: int = 0) -> Array:
        """The array as the graph takes it. ``start`` is the number of its first frame."""
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        peak = np.abs(array).max()
        if not np.isfinite(peak):
            raise InputError(
                f"The features hold NaN or infinity, first {_where(~np.isfinite(array), start)}. "
                "Check the step that made them; floor a mel at 1e-7 before its logarithm."
            )
        # Only a loud, flat spectrum has a log-mel with no negative value, and that is far from 0.
        if array.min() >= 0 and (array < peak / 10).mean() > 0.5:
            doubt = "are never negative and mostly near 0, so they seem to lack a logarithm"
        elif peak > _PLAUSIBLE_LOG_MEL:
            doubt = f"go beyond ±{_PLAUSIBLE_LOG_MEL:g}, so they may be in decibels"
        else:
            return array
        warn(f"The features {doubt}. Vocos takes the natural logarithm of mel magnitudes.")
        return array

    def condition(self, array: Array, bandwidth: Any, bandwidth_id: Any) -> int | None:
        if bandwidth is not None or bandwidth_id is not None:
            raise InputError("A bandwidth applies only to EnCodec models. Leave it out.")
        return None


class Codes:
    """The input of an EnCodec model."""

    noun = "codes"

    def __init__(self, codec: Mapping[str, Any]) -> None:
        self._bandwidths: list[float] = codec["bandwidths"]
        self._codebooks: list[int] = codec["codebooks"]
        self._size: int = codec["codebook_size"]

    def check_shape(self, array: Array) -> None:
        most = max(self._codebooks)
        if array.dtype.kind == "f":
            raise InputError(
                f"This model takes EnCodec codes, which are integers, not {array.dtype} features. "
                "Convert codes with astype(int); for mel features use a mel model."
            )
        if array.ndim not in (2, 3) or not 1 <= array.shape[-2] <= most:
            transposed = array.ndim in (2, 3) and array.shape[-1] in self._codebooks
            raise InputError(
                f"Codes must be [codebooks, frames] or [batch, codebooks, frames] with 1 to {most} "
                f"codebooks, but have shape {list(array.shape)}."
                + (" They look transposed: swap the last two axes." if transposed else "")
            )

    def check_values(self, array: Array, start: int = 0) -> Array:
        """The original reads the next codebook for a code that is too large."""
        if (invalid := (array < 0) | (array >= self._size)).any():
            raise InputError(
                f"Codes run from 0 to {self._size - 1}, but there is {array[invalid][0]} "
                f"{_where(invalid, start)}. Remove padding and end tokens, and any offsets."
            )
        return array.astype(np.int64, copy=False)

    def condition(self, array: Array, bandwidth: Any, bandwidth_id: Any) -> int | None:
        """The bandwidth's id: as given, or the one that has this many codebooks."""
        choices = ", ".join(
            f"{kbps:g} kbps (id {index}, {count} codebooks)"
            for index, (kbps, count) in enumerate(
                zip(self._bandwidths, self._codebooks, strict=True)
            )
        )
        count = array.shape[-2]
        if bandwidth is not None and bandwidth_id is not None:
            raise InputError("Give bandwidth or bandwidth_id, not both.")
        if bandwidth is not None:
            if _scalar(bandwidth) not in self._bandwidths:
                raise InputError(f"There is no bandwidth {bandwidth!r}. Choose from {choices}.")
            index = self._bandwidths.index(_scalar(bandwidth))
        elif bandwidth_id is not None:
            index = _scalar(bandwidth_id)
            if not isinstance(index, Integral) or not 0 <= int(index) < len(self._bandwidths):
                raise InputError(
                    f"There is no bandwidth_id {bandwidth_id!r}. Choose from {choices}."
                )
        elif count in self._codebooks:
            index = self._codebooks.index(count)
        else:
            raise InputError(
                f"Codes of shape {list(array.shape)} have {count} codebooks, which is no bandwidth "
                f"of this model. Put any batch axis first, or choose from {choices}."
            )
        if array.ndim == 3 and count != self._codebooks[index] == len(array):
            raise InputError(
                f"Codes of shape {list(array.shape)} look like [codebooks, batch, frames], the "
                "original's order. Swap the first two axes."
            )
        return int(index)


def _scalar(value: Any) -> Any:
    """A plain number, also from the one-element tensor that the original takes."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _where(faulty: Array, start: int) -> str:
    *item, frame = np.argwhere(faulty.any(axis=-2))[0]
    return f"at frame {start + frame}" + (f" of item {item[0]}" if item and len(faulty) > 1 else "")
