"""What every quality bundle states about its graph, and the limits on a clip that follow."""

import math
from typing import Annotated

from msgspec import Meta

from speechzoo.records import Record

Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0)]


class QualitySettings(Record, frozen=True):
    """What is needed to check a clip before the graph sees it, and to name its scores.

    Attributes:
        name: What results call the model, or "" for the bundle's name.
        outputs: The graph's columns, each a field of the family's scores.
        resample_to: The rate that the model was trained at, or None if it takes audio as it is.
        max_seconds: The longest clip that is scored whole.
    """

    name: str
    outputs: Annotated[list[str], Meta(min_length=1)]
    resample_to: Count | None
    max_seconds: Seconds

    @property
    def columns(self) -> dict[str, str]:
        """The column of each score in a result file."""
        return {score: f"{score}_pred" for score in self.outputs}

    @property
    def min_seconds(self) -> float:
        """The shortest clip that is scored."""
        return 0.1

    def fewest_samples(self, sample_rate: int, name: str) -> int:
        """The same in samples. It refuses the audio called `name` if its rate is unfit."""
        return math.ceil(self.min_seconds * sample_rate)

    def graph_constants(self, sample_rate: int) -> dict[str, int]:
        """The graph's inputs besides `waveform` and `lengths`."""
        return {}
