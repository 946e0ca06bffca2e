"""Checking features and codes, since the network turns any numbers into some sound."""

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.bundle.session import Array
from speechzoo.errors import InputError
from speechzoo.tasks.vocos.options import DecodeOptions, list_bandwidths
from speechzoo.tasks.vocos.settings import CodecSettings

# Natural-log mel runs from its floor of -16.1 to about 7 for a full-scale tone.
_PLAUSIBLE_LOG_MEL = 30.0


def as_array(value: ArrayLike, noun: str) -> Array:
    if hasattr(value, "detach"):  # a PyTorch tensor may be on a device, or need gradients
        tensor = value.detach().cpu()
        value = tensor.float() if tensor.is_floating_point() else tensor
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

    def __init__(self, channels: int, floor: float) -> None:
        self._channels = channels
        self._floor = floor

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

    def check_values(self, array: Array, options: DecodeOptions, start: int = 0) -> Array:
        """The array as the graph takes it. `start` is the number of its first frame."""
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        peak = np.abs(array).max()
        if not np.isfinite(peak):
            raise InputError(
                f"The features hold NaN or infinity, first {_where(~np.isfinite(array), start)}. "
                f"Check the step that made them; floor a mel at {self._floor:g} before its "
                "logarithm."
            )
        if options.any_scale:
            return array
        # Only a loud, flat spectrum has a log-mel with no negative value, and that is far from 0.
        if array.min() >= 0 and (array < peak / 10).mean() > 0.5:
            raise _wrong_scale("are never negative and mostly near 0, so they lack a logarithm")
        if peak > _PLAUSIBLE_LOG_MEL:
            raise _wrong_scale(f"go beyond ±{_PLAUSIBLE_LOG_MEL:g}, as decibels do")
        return array

    def bandwidth_id(self, array: Array, options: DecodeOptions) -> None:
        """Features have none."""


class Codes:
    """The input of an EnCodec model."""

    noun = "codes"

    def __init__(self, codec: CodecSettings) -> None:
        self._codec = codec

    def check_shape(self, array: Array) -> None:
        most = max(self._codec.codebooks)
        if array.dtype.kind == "f":
            raise InputError(
                f"This model takes EnCodec codes, which are integers, not {array.dtype} features. "
                "Convert codes with astype(int); for mel features use a mel model."
            )
        if array.ndim not in (2, 3) or not 1 <= array.shape[-2] <= most:
            transposed = array.ndim in (2, 3) and array.shape[-1] in self._codec.codebooks
            raise InputError(
                f"Codes must be [codebooks, frames] or [batch, codebooks, frames] with 1 to {most} "
                f"codebooks, but have shape {list(array.shape)}."
                + (" They look transposed: swap the last two axes." if transposed else "")
            )

    def check_values(self, array: Array, options: DecodeOptions, start: int = 0) -> Array:
        """The original reads the next codebook for a code that is too large."""
        invalid = (array < 0) | (array >= self._codec.codebook_size)
        if invalid.any():
            raise InputError(
                f"Codes run from 0 to {self._codec.codebook_size - 1}, but there is "
                f"{array[invalid][0]} {_where(invalid, start)}. Remove padding and end tokens, "
                "and any offsets."
            )
        return array.astype(np.int64, copy=False)

    def bandwidth_id(self, array: Array, options: DecodeOptions) -> int:
        """As given, or that of the bandwidth which has this many codebooks."""
        codec, codebooks = self._codec, array.shape[-2]
        if options.bandwidth_id is not None:
            index = int(options.bandwidth_id)
        elif options.bandwidth is not None:
            index = codec.bandwidths.index(options.bandwidth)
        elif codebooks in codec.codebooks:
            index = codec.codebooks.index(codebooks)
        else:
            raise InputError(
                f"Codes of shape {list(array.shape)} have {codebooks} codebooks, which is no "
                "bandwidth of this model. Put any batch axis first, or choose from "
                f"{list_bandwidths(codec)}."
            )
        expected = codec.codebooks[index]
        if array.ndim == 3 and codebooks != expected and len(array) == expected:
            raise InputError(
                f"Codes of shape {list(array.shape)} look like [codebooks, batch, frames], the "
                "original's order. Swap the first two axes."
            )
        return index


def _wrong_scale(sign: str) -> InputError:
    return InputError(
        "The features {sign}. Vocos takes the natural logarithm of mel magnitudes. Convert them, "
        "or pass `any_scale` to decode them as they are.",
        sign=sign,
        option="any_scale",
    )


def _where(faulty: Array, start: int) -> str:
    *item, frame = np.argwhere(faulty.any(axis=-2))[0]
    if item and len(faulty) > 1:
        return f"at frame {start + frame} of item {item[0]}"
    return f"at frame {start + frame}"
