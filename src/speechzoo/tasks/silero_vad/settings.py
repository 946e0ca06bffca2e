"""What a Silero VAD bundle states about its graphs."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from speechzoo.records import Record

__all__ = ["VadSettings"]

NARROWBAND_GRAPH = "model_8k"

_Count = Annotated[int, Meta(gt=0)]


class VadSettings(Record, frozen=True, omit_defaults=True):
    """The sizes of one network.

    Attributes:
        sample_rate: The rate at which it listens.
        frame_samples: Samples behind each probability.
        state_size: Values that are carried from one call to the next.
        narrowband: The same for the 8 kHz network, if the bundle has it.
    """

    sample_rate: _Count
    frame_samples: _Count
    state_size: _Count
    narrowband: VadSettings | None = None
