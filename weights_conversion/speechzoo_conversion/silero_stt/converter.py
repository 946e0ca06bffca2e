"""Converts a Silero STT file by one of two routes, which `_take_a_route` chooses between.

- The reimplementation (`reimplementation.py`) is faster and takes batches, but knows only
  certain blocks.
- The replay exports the file's own graph, through the TorchScript interpreter.
"""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from speechzoo.errors import CheckpointError, RecipeError
from speechzoo.records import to_builtins
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.silero_stt.catalogue import (
    CHECKSUM_NOTE,
    MIN_SAMPLES,
    SAMPLE_RATE,
    find_release,
)
from speechzoo_conversion.silero_stt.probes import has_decoder, noisy_speech
from speechzoo_conversion.silero_stt.reference import Reference, are_probabilities
from speechzoo_conversion.silero_stt.reimplementation import reimplement
from speechzoo_conversion.silero_stt.structure import UnknownStructureError
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torchscript.errors import InputDependentError, UnsupportedError
from speechzoo_conversion.torchscript.files import load_script
from speechzoo_conversion.torchscript.replay import Replay
from speechzoo_models.silero_stt.graphs import ReplayedStt

logger = logging.getLogger(__name__)

_LONGEST_SECONDS = 120  # the most that the task gives a graph at once


def convert(
    sources: Sources,
    lang: str = "en",
    version: str | int = "latest",
    size: str | None = None,
    route: str = "auto",
) -> Conversion:
    """`route` is `auto`, or `reimplementation` or `replay` to allow only that one."""
    if route not in ("auto", "reimplementation", "replay"):
        raise RecipeError(f"model.route is {route!r}. Choose auto, reimplementation or replay.")
    original = Reference(_find_file(sources, lang, version, size))
    clips = _clips()
    original.scores(clips[0])  # Refuses a file that is no STT model before anything is tried.
    try:
        return _take_a_route(route, original, _shared_parts(sources, original), clips)
    except UnsupportedError as error:
        raise CheckpointError(
            "{path} cannot be converted: {cause}. Try another release; "
            "docs/silero_stt.md lists what a file may contain.",
            path=original.path,
            cause=error,
        ) from error


def _take_a_route(
    route: str, original: Reference, shared: Conversion, clips: list[Tensor]
) -> Conversion:
    script = load_script(original.path)  # a copy of our own: the reference may patch its graph

    # Both routes start from a replay. It finds the STFT, and whether one graph can serve every
    # input at all. An operator that it lacks rules out only its own route.
    replay, replay_error = Replay(script), None
    try:
        _check_replay(replay, original, clips)
    except InputDependentError:
        raise
    except UnsupportedError as error:
        replay_error = error

    reason = "model.route=replay was given"
    if route != "replay":
        try:
            return reimplement(script, replay.first_stft, original, shared, clips)
        except UnknownStructureError as error:
            reason = str(error)
    if route == "reimplementation":
        raise CheckpointError(
            "{path} cannot be reimplemented: {reason}. Leave model.route out.",
            path=original.path,
            reason=reason,
        )

    if replay_error is not None:
        raise UnsupportedError(f"it must be replayed because {reason}, and {replay_error}")
    logger.info(f"Replaying the graph of {original.path.name}, because {reason}.")
    return _wrap_replay(replay, original, shared, clips[0], reason)


def _find_file(sources: Sources, lang: str, version: str | int, size: str | None) -> Path:
    if sources.checkpoint is not None:
        return sources.use(sources.checkpoint)
    name, address = find_release(lang, version, size)
    logger.info(f"No checksum is known for {name}; the manifest will record the one that is seen.")
    return sources.fetch(name, address)


def _shared_parts(sources: Sources, original: Reference) -> Conversion:
    """What both routes need: the labels, and Silero VAD with its notice."""
    notes = {"checksum": CHECKSUM_NOTE}
    if not has_decoder(original.labels):
        notes["decoder"] = "not compared with Silero's, which could not run"
        logger.warning(
            "Silero's decoder needs the label 2 and the reference extra, so only the network will "
            'be verified. For the extra, run in a clone of speechzoo: pip install ".[reference]"'
        )
    return Conversion(
        original=original.path,
        hyperparameters={
            "min_samples": MIN_SAMPLES,
            "labels": original.labels,
            "vad": carried.SIZES,
        },
        state_dict=carried.tensors(sources),
        settings={
            "sample_rate": SAMPLE_RATE,
            "min_samples": MIN_SAMPLES,
            "labels": original.labels,
            "vad": carried.SETTINGS,
        },
        assets=carried.assets(),
        notes=notes,
        released=sources.checkpoint is None,
    )


def _check_replay(replay: Replay, original: Reference, clips: list[Tensor]) -> None:
    longest = torch.zeros(1, _LONGEST_SECONDS * SAMPLE_RATE)
    replay.check([clip[None] for clip in clips], longest)
    if written := replay.program.state:
        before = original.scores(clips[0])
        original.scores(clips[1])
        if not torch.equal(original.scores(clips[0]), before):
            names = ", ".join(written)
            raise InputDependentError(f"its answer depends on earlier calls, through {names}")


def _wrap_replay(
    replay: Replay, original: Reference, shared: Conversion, clip: Tensor, reason: str
) -> Conversion:
    needs_softmax = not are_probabilities(original.scores(clip))
    arguments = {"needs_softmax": needs_softmax, **to_builtins(shared.hyperparameters)}
    network = ReplayedStt(replay, **arguments).eval()
    vad = {name.removeprefix("vad."): tensor for name, tensor in shared.state_dict.items()}
    load_strictly(network.vad, vad)
    notes = {"route": "replay", "reason": reason, **shared.notes}
    return replace(shared, hyperparameters=arguments, state_dict={}, network=network, notes=notes)


def _clips() -> list[Tensor]:
    """Three lengths that leave different remainders in the hop and in the strides."""
    speech = torch.from_numpy(noisy_speech(SAMPLE_RATE)).float()
    words = speech[SAMPLE_RATE // 2 :]
    over_full_scale = 8 * words[40001:59200]
    return [words[:40001], over_full_scale, words[-MIN_SAMPLES:]]
