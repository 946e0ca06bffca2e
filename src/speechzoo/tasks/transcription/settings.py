"""What every speech-to-text bundle states."""

from typing import Annotated

import msgspec

from speechzoo.records import Record

Positive = Annotated[int, msgspec.Meta(gt=0)]


class TranscriberSettings(Record, frozen=True):
    sample_rate: Positive
    labels: Annotated[list[str], msgspec.Meta(min_length=1)]
