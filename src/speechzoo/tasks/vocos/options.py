"""The options of the methods that decode."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self, TypeVar, cast

from speechzoo.errors import OptionError
from speechzoo.tasks.vocos.settings import CodecSettings, VocosSettings

_T = TypeVar("_T")


@dataclass(frozen=True)
class DecodeOptions:
    """What the caller says of the features or codes.

    Attributes:
        bandwidth: Of EnCodec codes, in kbps. By default, the one with that many codebooks.
        bandwidth_id: Its place in the model's list, as the original takes it.
        any_scale: Decode features even if they are plainly no natural logarithms.
    """

    bandwidth: float | None = None
    bandwidth_id: int | None = None
    any_scale: bool = False

    def __post_init__(self) -> None:
        if self.bandwidth is not None and self.bandwidth_id is not None:
            raise OptionError("Give `bandwidth` or `bandwidth_id`, not both.", option="bandwidth")
        if not isinstance(self.bandwidth, Real | None):
            text = "`bandwidth` must be a number of kbps, not {value!r}."
            raise OptionError(text, value=self.bandwidth, option="bandwidth")
        if not isinstance(self.bandwidth_id, Integral | None):
            text = "`bandwidth_id` must be one whole number, not {value!r}."
            raise OptionError(text, value=self.bandwidth_id, option="bandwidth_id")

    @classmethod
    def of(cls, bandwidth: float | None, bandwidth_id: int | None, any_scale: bool) -> Self:
        """Also from the one-element tensor that the original takes."""
        return cls(_unwrap(bandwidth), _unwrap(bandwidth_id), any_scale)

    def check(self, settings: VocosSettings) -> None:
        """Refuse a bandwidth that this model does not have."""
        codec = settings.codec
        if self.bandwidth is None and self.bandwidth_id is None:
            return
        if codec is None:
            text = "`bandwidth` applies only to EnCodec models. Leave it out."
            raise OptionError(text, option="bandwidth")
        choices = list_bandwidths(codec)
        if self.bandwidth not in (None, *codec.bandwidths):
            text = "There is no `bandwidth` {value:g}. Choose from {choices}."
            raise OptionError(text, value=self.bandwidth, choices=choices, option="bandwidth")
        if self.bandwidth_id not in (None, *range(len(codec.bandwidths))):
            text = "There is no `bandwidth_id` {value}. Choose from {choices}."
            raise OptionError(text, value=self.bandwidth_id, choices=choices, option="bandwidth_id")


def list_bandwidths(codec: CodecSettings) -> str:
    """For messages."""
    return ", ".join(
        f"{kbps:g} kbps (id {index}, {codec.codebooks[index]} codebooks)"
        for index, kbps in enumerate(codec.bandwidths)
    )


def _unwrap(value: _T) -> _T:
    if hasattr(value, "item") and hasattr(value, "shape") and math.prod(value.shape) == 1:
        return cast(_T, value.item())
    return value
