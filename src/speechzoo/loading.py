"""`speechzoo.load`: from a name to a model that is ready to run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    from speechzoo import Nisqa, SileroStt, SileroVad, Stanza, Vocos, Wav2Vec2
    from speechzoo.bundle.finding import Source
    from speechzoo.bundle.session import Providers


@overload
def load(
    source: Literal["nisqa", "nisqa_mos", "nisqa_tts", "nisqa_custom"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Nisqa: ...
@overload
def load(
    source: Literal["silero_vad"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> SileroVad: ...
@overload
def load(
    source: Literal["silero_stt"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> SileroStt: ...
@overload
def load(
    source: Literal["vocos", "vocos_mel_22khz", "vocos_encodec", "vocos_custom"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Vocos: ...
@overload
def load(
    source: Literal["stanza"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Stanza: ...
@overload
def load(
    source: Literal["wav2vec2", "wav2vec2_int8", "wav2vec2_custom"],
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Wav2Vec2: ...
@overload
def load(
    source: Source,
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Any: ...
def load(
    source: Source,
    revision: str | None = None,
    threads: int | None = None,
    providers: Providers = None,
) -> Any:
    """Open a bundle and return its task: an object that is safe to share between threads.

    A type checker knows the task of a recipe's name. For any other source only the manifest
    does, so call `speechzoo.Nisqa.load` or its like to get a typed result.

    Args:
        source: A bundle folder, the name of one under `./onnx_exports` or `$SPEECHZOO_BUNDLES`,
            a ready model, or `OWNER/NAME` on the Hugging Face Hub, tried in that order. A ready
            model's weights are fetched from its authors on first use.
        revision: A branch, tag or commit of the Hub repository.
        threads: CPU threads for one call; all cores by default.
        providers: onnxruntime execution providers, as names or `(name, options)` pairs. The
            CPU by default. One that is not usable is an error.
    """
    from speechzoo.tasks import Task

    return Task.load(source, revision, threads, providers)
