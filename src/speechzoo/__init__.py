"""Speech models as verified ONNX graphs, run with numpy and onnxruntime alone.

Start with :func:`load`, which returns an object with the model's verbs (``score``, ``detect``,
``transcribe``, ``decode``, ``annotate``).
"""

import os

# onnxruntime reads this once, at import, and otherwise reports usage to its makers.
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
from speechzoo.loading import load

__all__ = [
    "AudioError",
    "BundleError",
    "CheckpointError",
    "DownloadError",
    "ExportError",
    "InputError",
    "MissingExtraError",
    "ProviderError",
    "PublishError",
    "RecipeError",
    "SpeechZooError",
    "SpeechZooWarning",
    "UsageError",
    "VerificationError",
    "__version__",
    "load",
]
