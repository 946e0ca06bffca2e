"""What a Silero STT bundle states."""

from speechzoo.tasks.silero_vad.settings import VadSettings
from speechzoo.tasks.transcription.settings import Positive, TranscriberSettings


class SileroSttSettings(TranscriberSettings, frozen=True):
    """The graph extends a clip with zeros to `min_samples`. `vad` describes `vad.onnx`."""

    min_samples: Positive
    vad: VadSettings
