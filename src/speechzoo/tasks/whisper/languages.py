"""Which language a window is in, and whether it holds speech at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from speechzoo.bundle.session import Graph
from speechzoo.tasks.whisper.settings import WhisperSettings
from speechzoo.tasks.whisper.steps import Encoded, Steps, softmax

_ODDS_OF_A_CHANGE = 10
_SURE, _RULED_OUT = 0.9, 0.01  # A close relative of the likeliest language gets more than this.
_RESTING_FRAMES = 10  # Attention rests on the window's last frames when it has nothing to read.


@dataclass(frozen=True)
class Impression:
    """The probabilities that the decoder gives before it has been told anything."""

    languages: dict[str, float]
    no_speech: float

    def language(self, previous: str | None = None) -> str:
        """The likeliest. A word or two say little, so a change takes far better odds."""
        best = max(self.languages, key=self.languages.__getitem__)
        if previous and self.languages[best] < _ODDS_OF_A_CHANGE * self.languages[previous]:
            return previous
        return best

    def contradicts(self, language: str) -> bool:
        """Whether another language is likelier than not. Mere doubt is spread over many."""
        best = self.language(language)
        return best != language and self.languages[best] > 0.5

    def rules_out(self, language: str) -> bool:
        """Whether it is sure of another language, and leaves this one next to no chance."""
        return self.languages[language] < _RULED_OUT and max(self.languages.values()) > _SURE


def first_impressions(
    decoder: Graph, audio: Encoded, settings: WhisperSettings
) -> list[Impression]:
    """One for each window."""
    special = settings.tokens
    count = len(audio.arrays["audio_values_0"])
    wanted = [*special.languages.values(), special.no_speech]
    logits, _ = Steps(decoder, audio).take([[special.start]] * count, wanted)
    impressions = []
    for row in logits:
        scores = row[list(special.languages.values())]
        probabilities = softmax(scores).tolist() if len(scores) else []
        by_code = dict(zip(special.languages, probabilities, strict=True))
        impressions.append(Impression(by_code, float(softmax(row)[special.no_speech])))
    return impressions


def impression_of_part(
    decoder: Graph, window: Encoded, frames: Sequence[int], settings: WhisperSettings
) -> Impression:
    """Of some frames of one window. That is less sure than encoding them alone, but nearly free."""
    resting = range(window.frame_count)[-_RESTING_FRAMES:]
    return first_impressions(decoder, window.frames([*frames, *resting]), settings)[0]
