"""What a Silero STT bundle states."""

from speechzoo.tasks.transcription.settings import CtcSettings, Positive


class SileroSttSettings(CtcSettings, frozen=True, kw_only=True):
    """A clip is extended with zeros to `min_samples`: by our graph, or for Silero's own."""

    min_samples: Positive
    is_authors_graph: bool = False
