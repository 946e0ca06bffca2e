"""What a Silero STT bundle states."""

from speechzoo.tasks.transcription.settings import CtcSettings, Positive


class SileroSttSettings(CtcSettings, frozen=True, kw_only=True):
    """The graph extends a clip with zeros to `min_samples`."""

    min_samples: Positive
