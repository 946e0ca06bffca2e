"""What every speech-to-text family offers to TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Protocol

from numpy.typing import ArrayLike

from speechzoo.tasks.offers import ArrayMethod, Offer, RecordMethod, Spec, Values
from speechzoo.tasks.transcription.transcript import Transcript

_TRANSCRIPT = {
    "text": Spec("string"),
    "words": Spec("string", (None,)),
    "start": Spec("float64", (None,)),
    "end": Spec("float64", (None,)),
}


class _Transcriber(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def probabilities(self) -> Callable[..., ArrayLike]: ...
    @property
    def transcribe(self) -> Callable[..., Transcript]: ...


def offer(model: _Transcriber) -> Offer:
    return Offer(
        {
            "probabilities": ArrayMethod(model.probabilities, (None, len(model.labels))),
            "transcribe": RecordMethod(model.transcribe, _unpack, _TRANSCRIPT),
        }
    )


def _unpack(transcript: Transcript) -> Values:
    return {
        "text": transcript.text,
        "words": [word.text for word in transcript.words],
        "start": [word.start for word in transcript.words],
        "end": [word.end for word in transcript.words],
    }
