"""What Silero VAD offers to TensorFlow."""

from speechzoo.tasks.offers import ArrayMethod, Offer, RecordMethod, Spec, Values
from speechzoo.tasks.silero_vad import Segment, SileroVad

_TIMES = dict.fromkeys(("start", "end"), Spec("float64", (None,)))


def offer(model: SileroVad) -> Offer:
    return Offer(
        {
            "detect": RecordMethod(model.detect, _times, _TIMES),
            "probabilities": ArrayMethod(model.probabilities, (None,)),
        }
    )


def _times(segments: list[Segment]) -> Values:
    return {
        "start": [segment.start for segment in segments],
        "end": [segment.end for segment in segments],
    }
