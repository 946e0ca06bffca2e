"""What a wav2vec2 bundle states."""

from speechzoo.tasks.transcription.settings import CtcSettings, Positive

_SPECIAL_TOKENS = {"<s>", "</s>", "<pad>", "<unk>", "[pad]", "[unk]"}


class Wav2Vec2Settings(CtcSettings, frozen=True, kw_only=True):
    """How frames are laid over the audio, and how their labels become text.

    Attributes:
        spellings: What each label writes: nothing for the blank and other special tokens, and a
            space for the word delimiter.
        frame_samples: The samples behind one frame, and so the shortest clip.
        hop_samples: The samples from one frame to the next.
    """

    spellings: list[str]
    frame_samples: Positive
    hop_samples: Positive

    def __post_init__(self) -> None:
        if len(self.spellings) != len(self.labels):
            raise ValueError("Expected as many `spellings` as `labels`")

    @property
    def spellings_of_text(self) -> list[str]:
        """`spellings`, also for early bundles, which spell out special tokens such as `<s>`."""
        return ["" if each.strip().lower() in _SPECIAL_TOKENS else each for each in self.spellings]
