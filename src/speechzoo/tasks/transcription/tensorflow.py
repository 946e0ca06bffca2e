"""What every speech-to-text family offers to TensorFlow."""

from speechzoo.tasks.offers import ArrayMethod, Offer, RecordMethod, Spec, Values
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript

_TRANSCRIPT = {
    "text": Spec("string"),
    "words": Spec("string", (None,)),
    "start": Spec("float64", (None,)),
    "end": Spec("float64", (None,)),
}


def offer(model: Transcriber) -> Offer:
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
