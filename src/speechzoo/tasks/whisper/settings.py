"""What a Whisper bundle states."""

from speechzoo.records import Record
from speechzoo.tasks.transcription.settings import Positive, TranscriberSettings

ENCODER = "encoder"
DECODER = "decoder"
VOCABULARY = "vocab.json"

ENGLISH = "en"
SAMPLE_RATE = 16_000
FRAME_SAMPLES = 320
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE


class SpecialTokens(Record, frozen=True, kw_only=True):
    """The ids of the tokens that are not text.

    Attributes:
        no_timestamps: The timestamps follow it: one for each frame, and one for the end.
        languages: By code. A model that knows only English has none.
        suppressed: Never written: symbols for what is not speech, and the prompt's own tokens.
        suppressed_first: Not written first either.
    """

    start: int
    end: int
    transcribe: int
    translate: int
    no_speech: int
    no_timestamps: int
    languages: dict[str, int]
    suppressed: list[int]
    suppressed_first: list[int]

    @property
    def first_timestamp(self) -> int:
        return self.no_timestamps + 1


class WhisperSettings(TranscriberSettings, frozen=True, kw_only=True):
    """The size of a window, and how to prompt the decoder.

    Attributes:
        max_tokens: Of one window, with its prompt.
        language: The one that is taken when none is asked for, as by a fine-tune. None detects it.
    """

    window_samples: Positive
    max_tokens: Positive
    tokens: SpecialTokens
    language: str | None = None

    @property
    def languages(self) -> list[str]:
        return sorted(self.tokens.languages) or [ENGLISH]

    def prompt(self, language: str, *, translate: bool, timestamps: bool = False) -> list[int]:
        tokens = self.tokens
        prompt = [tokens.start]
        if tokens.languages:
            task = tokens.translate if translate else tokens.transcribe
            prompt += [tokens.languages[language], task]
        return prompt if timestamps else [*prompt, tokens.no_timestamps]
