"""What speech-to-text bundles state."""

from typing import Annotated

import msgspec

from speechzoo.records import Record
from speechzoo.tasks.silero_vad.settings import VadSettings

VAD_GRAPH = "vad"

Positive = Annotated[int, msgspec.Meta(gt=0)]


class TranscriberSettings(Record, frozen=True, kw_only=True):
    """`vad` describes the bundle's `vad.onnx`. Early wav2vec2 bundles have none."""

    sample_rate: Positive
    vad: VadSettings | None = None


class CtcSettings(TranscriberSettings, frozen=True, kw_only=True):
    labels: Annotated[list[str], msgspec.Meta(min_length=1)]
