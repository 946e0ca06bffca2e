"""Speech models as verified ONNX graphs, run with numpy and onnxruntime alone.

Start with :func:`load`, which returns an object with the model's methods (``score``, ``detect``,
``transcribe``, ``decode``, ``annotate``).
"""

import os
from typing import TYPE_CHECKING

# onnxruntime reads this once, at import, and otherwise reports usage to its developers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from speechzoo._version import __version__
from speechzoo.errors import (
    AudioError,
    BundleError,
    CheckpointError,
    DownloadError,
    ExportError,
    InputError,
    MissingExtraError,
    ProviderError,
    PublishError,
    RecipeError,
    SpeechZooError,
    SpeechZooWarning,
    UsageError,
    VerificationError,
)
from speechzoo.lazy import lazy_exports
from speechzoo.loading import load

if TYPE_CHECKING:
    from speechzoo.tasks.nisqa import Nisqa
    from speechzoo.tasks.silero_stt import SileroStt
    from speechzoo.tasks.silero_vad import SileroVad
    from speechzoo.tasks.stanza import Stanza
    from speechzoo.tasks.vocos import Vocos
    from speechzoo.tasks.wav2vec2 import Wav2Vec2
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Nisqa": "tasks.nisqa",
            "SileroStt": "tasks.silero_stt",
            "SileroVad": "tasks.silero_vad",
            "Stanza": "tasks.stanza",
            "Vocos": "tasks.vocos",
            "Wav2Vec2": "tasks.wav2vec2",
        },
    )

__all__ = [
    "AudioError",
    "BundleError",
    "CheckpointError",
    "DownloadError",
    "ExportError",
    "InputError",
    "MissingExtraError",
    "Nisqa",
    "ProviderError",
    "PublishError",
    "RecipeError",
    "SileroStt",
    "SileroVad",
    "SpeechZooError",
    "SpeechZooWarning",
    "Stanza",
    "UsageError",
    "VerificationError",
    "Vocos",
    "Wav2Vec2",
    "__version__",
    "load",
]
