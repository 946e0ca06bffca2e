"""What every speech-to-text family offers to TensorFlow."""

from collections.abc import Callable

from speechzoo.tasks.offers import RecordMethod, Spec, Values
from speechzoo.tasks.transcription.transcript import Transcript

_TRANSCRIPT = {
    "text": Spec("string"),
    "language": Spec("string"),
    "words": Spec("string", (None,)),
    "start": Spec("float64", (None,)),
    "end": Spec("float64", (None,)),
}


def transcribe_method(transcribe: Callable[..., Transcript]) -> RecordMethod[Transcript]:
    return RecordMethod(transcribe, _unpack, _TRANSCRIPT)


def _unpack(transcript: Transcript) -> Values:
    return {
        "text": transcript.text,
        "language": transcript.language or "",
        "words": [word.text for word in transcript.words],
        "start": [word.start for word in transcript.words],
        "end": [word.end for word in transcript.words],
    }
