"""Speech models as verified ONNX graphs, run with numpy and onnxruntime alone.

Start with :func:`load`, which returns an object with the model's methods (``score``, ``detect``,
``transcribe``, ``decode``, ``annotate``).
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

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

if TYPE_CHECKING:
    from speechzoo.bundle.location import Source
    from speechzoo.bundle.providers import Providers
    from speechzoo.tasks.distill_mos.task import DistillMos as DistillMos
    from speechzoo.tasks.dnsmos.task import Dnsmos as Dnsmos
    from speechzoo.tasks.nisqa.task import Nisqa as Nisqa
    from speechzoo.tasks.silero_stt.task import SileroStt as SileroStt
    from speechzoo.tasks.silero_vad.task import SileroVad as SileroVad
    from speechzoo.tasks.stanza.task import Stanza as Stanza
    from speechzoo.tasks.vocos.task import Vocos as Vocos
    from speechzoo.tasks.wav2vec2.task import Wav2Vec2 as Wav2Vec2
    from speechzoo.tasks.whisper.task import Whisper as Whisper
else:

    def __getattr__(name: str) -> object:
        """`speechzoo.Nisqa` and the other registered tasks, imported when first used."""
        if name[:1].isupper():  # any other name is a submodule that is being imported
            from speechzoo.tasks.registry import TASKS, task_class

            for task, class_name in TASKS.items():
                if class_name == name:
                    return task_class(task)
        raise AttributeError(f"module 'speechzoo' has no attribute {name!r}")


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


class _Options(TypedDict, total=False):
    revision: str | None
    threads: int | None
    providers: Providers
    lang: str | None
    package: str | None
    processors: str | Sequence[str] | None


@overload
def load(source: Literal["distill_mos"], **options: Unpack[_Options]) -> DistillMos: ...
@overload
def load(source: Literal["dnsmos", "dnsmos_original"], **options: Unpack[_Options]) -> Dnsmos: ...
@overload
def load(
    source: Literal["nisqa", "nisqa_mos", "nisqa_tts", "nisqa_custom"], **options: Unpack[_Options]
) -> Nisqa: ...
@overload
def load(source: Literal["silero_stt"], **options: Unpack[_Options]) -> SileroStt: ...
@overload
def load(source: Literal["silero_vad"], **options: Unpack[_Options]) -> SileroVad: ...
@overload
def load(source: Literal["stanza"], **options: Unpack[_Options]) -> Stanza: ...
@overload
def load(
    source: Literal["vocos", "vocos_mel_22khz", "vocos_encodec", "vocos_custom"],
    **options: Unpack[_Options],
) -> Vocos: ...
@overload
def load(
    source: Literal["wav2vec2", "wav2vec2_int8", "wav2vec2_custom"], **options: Unpack[_Options]
) -> Wav2Vec2: ...
@overload
def load(
    source: Literal[
        "whisper_tiny",
        "whisper_base",
        "whisper_small",
        "whisper_tiny_int8",
        "whisper_base_int8",
        "whisper_small_int8",
        "whisper_custom",
    ],
    **options: Unpack[_Options],
) -> Whisper: ...
@overload
def load(source: Source, **options: Unpack[_Options]) -> Any: ...
def load(
    source: Source,
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
    *,
    lang: str | None = None,
    package: str | None = None,
    processors: str | Sequence[str] | None = None,
) -> Any:
    """Open a model and return its task: an object that is safe to share between threads.

    A type checker knows the task of a recipe's name. For any other source only the manifest
    does, so call `speechzoo.Nisqa.load` or its like to get a typed result.

    Args:
        source: A bundle folder, the name of one under `./onnx_exports` or `$SPEECHZOO_BUNDLES`,
            a ready model, or `OWNER/NAME` on the Hugging Face Hub, tried in that order. A ready
            model's weights are fetched from its authors on first use.
        revision: A branch, tag or commit of the Hub repository.
        threads: CPU threads for one call; all cores by default.
        providers: onnxruntime execution providers, such as `"cuda"`, `"cuda:device_id=1"` or
            `(name, options)` pairs. The CPU by default. Any other must first give the bundle's
            stored answers: one that does not, or does not start, is a `ProviderError`.
        lang: The language of a ready model that comes in several.
        package: One of that language's packages.
        processors: Those of the package to fetch and run, such as `"tokenize,pos"`.
    """
    from speechzoo.tasks import Task

    return Task.load(
        source, revision, threads, providers, lang=lang, package=package, processors=processors
    )
