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
    """Which bandwidth EnCodec codes have. By default, the one with that many codebooks.

    Attributes:
        bandwidth: In kbps.
        bandwidth_id: Its place in the model's list, as the original takes it.
    """

    bandwidth: float | None = None
    bandwidth_id: int | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None and self.bandwidth_id is not None:
            raise OptionError("Give `bandwidth` or `bandwidth_id`, not both.")
        if not isinstance(self.bandwidth, Real | None):
            raise OptionError(f"`bandwidth` must be a number of kbps, not {self.bandwidth!r}.")
        if not isinstance(self.bandwidth_id, Integral | None):
            raise OptionError(
                f"`bandwidth_id` must be one whole number, not {self.bandwidth_id!r}."
            )

    @classmethod
    def of(cls, bandwidth: float | None, bandwidth_id: int | None) -> Self:
        """Also from the one-element tensor that the original takes."""
        return cls(_unwrap(bandwidth), _unwrap(bandwidth_id))

    def check(self, settings: VocosSettings) -> None:
        """Refuse a bandwidth that this model does not have."""
        codec = settings.codec
        if self == DecodeOptions():
            return
        if codec is None:
            raise OptionError("`bandwidth` applies only to EnCodec models. Leave it out.")
        advice = f"Choose from {list_bandwidths(codec)}."
        if self.bandwidth not in (None, *codec.bandwidths):
            raise OptionError(f"There is no `bandwidth` {self.bandwidth:g}. {advice}")
        if self.bandwidth_id not in (None, *range(len(codec.bandwidths))):
            raise OptionError(f"There is no `bandwidth_id` {self.bandwidth_id}. {advice}")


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
