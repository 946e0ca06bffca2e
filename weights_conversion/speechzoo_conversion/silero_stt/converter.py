"""Chooses a route for a Silero STT file, and checks the choice against the file itself.

The reimplementation is tried first. If the structure is unknown or the answers differ, the
file's own graph is replayed instead.
"""

import logging
from dataclasses import replace
from importlib import metadata

import torch
from torch import Tensor

from speechzoo.errors import CheckpointError, RecipeError, first_line
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.probes.silero_stt import noisy_speech
from speechzoo_conversion.reference.silero_stt import MIN_SAMPLES, Reference, are_probabilities
from speechzoo_conversion.silero_stt.catalogue import find_release
from speechzoo_conversion.silero_stt.strides import stride_early
from speechzoo_conversion.silero_stt.structure import Script, UnknownStructureError, read_structure
from speechzoo_conversion.silero_vad import SAMPLE_RATE, read_vad
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torchscript import load_script
from speechzoo_conversion.torchscript.replay import Replay, first_stft
from speechzoo_models.silero_stt import ReplayedStt, SileroStt

logger = logging.getLogger(__name__)

# On log-probabilities, so that a fault shows even where the output is flat or saturated.
_SELF_CHECK_LIMIT = 5e-3  # rounding reaches 2e-4 on stand-ins, and a wrong activation 0.1
_SMALLEST_PROBABILITY = 1e-20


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
    if sources.checkpoint is None:
        name, address = find_release(lang, version, size)
        logger.info(
            f"No checksum is known for {name}; the manifest will record the one that is seen."
        )
        path = sources.fetch(name, address)
    else:
        path = sources.use(sources.checkpoint)
    original = Reference(path)
    clips = _clips()
    original.scores(clips[0])  # Refuses a file that is no STT model before anything is tried.
    common = _common(sources, original)
    script = load_script(path)  # a copy of our own: the reference may have patched its graph

    reason = "model.route=replay was given"
    if route != "replay":
        try:
            return _reimplement(script, original, common, clips)
        except UnknownStructureError as error:
            reason = str(error)
    if route == "reimplementation":
        raise CheckpointError(f"{path} cannot be reimplemented: {reason}. Leave model.route out.")
    logger.info(f"Replaying the graph of {path.name}, because {reason}.")
    try:
        return _replay(script, original, common, clips[0], reason)
    except CheckpointError as error:
        raise CheckpointError(
            f"{path} cannot be converted. It is replayed because {reason}, and {error}. "
            "Try another release, or add the operator to torchscript/operators.py."
        ) from error


def _common(sources: Sources, original: Reference) -> Conversion:
    """What both routes share: the labels, and Silero VAD with its notice."""
    vad = read_vad(sources.file("silero_vad.jit"))
    return Conversion(
        original=original.path,
        hyperparameters={"min_samples": MIN_SAMPLES, "vad": vad.hyperparameters},
        state_dict={f"vad.{name}": tensor for name, tensor in vad.state_dict.items()},
        settings={
            "sample_rate": SAMPLE_RATE,
            "min_samples": MIN_SAMPLES,
            "labels": original.labels,
            "vad": vad.settings,
        },
        assets={"LICENSE-vad.txt": _vad_notice()},
        notes={"checksum": "none is known for Silero STT; the manifest has the one that was seen"},
        released=sources.checkpoint is None,
    )


def _reimplement(
    script: Script, original: Reference, common: Conversion, clips: list[Tensor]
) -> Conversion:
    structure = read_structure(script)
    stft = first_stft(script, clips[0][None])
    if stft is None:
        raise UnknownStructureError("it does not start with an stft")
    arguments = {
        "fft_size": stft.n_fft,
        "hop": stft.hop_length,
        "window_size": stft.win_length,
        "smoothing_taps": len(structure.smoothing),
        "layers": stride_early(structure.layers),
        "labels": original.labels,
        **common.hyperparameters,
    }
    state = {
        "stft.window": stft.window,
        "normaliser.smoothing": structure.smoothing,
        **{f"layers.{name}": tensor for name, tensor in structure.weights.items()},
        **common.state_dict,
    }
    try:
        network = SileroStt(**arguments).eval()
        load_strictly(network, state, "the file")
        deviation = _self_check(network, original, clips)
    except (RuntimeError, ValueError) as error:
        raise UnknownStructureError(
            f"its layers do not fit together ({first_line(error)})"
        ) from error
    if not deviation <= _SELF_CHECK_LIMIT:
        raise UnknownStructureError(
            f"the reimplementation fails its self-check (log-probabilities differ by "
            f"{deviation:.2g}, limit {_SELF_CHECK_LIMIT:g})"
        )
    notes = {"route": "reimplementation", "self_check": float(f"{deviation:.2g}"), **common.notes}
    if structure.uncalled:
        notes["dropped"] = f"{', '.join(structure.uncalled)}: never called by the original"
    return replace(common, hyperparameters=arguments, state_dict=state, notes=notes)


@torch.no_grad()
def _self_check(network: SileroStt, original: Reference, clips: list[Tensor]) -> float:
    """The largest difference between a ragged batch here and its items alone in the original.

    The spectra come from `torch.stft`, as the original's do. With its rounding out of the way the
    limit can be tight; our own STFT is part of the verification that follows the export.
    """
    stft = network.stft
    geometry = (stft.n_fft, stft.hop_length, stft.win_length, stft.window)
    spectra = [torch.stft(clip, *geometry, return_complex=True).abs().T for clip in clips]
    batch = torch.nn.utils.rnn.pad_sequence(spectra, batch_first=True).transpose(1, 2)
    probabilities, frames = network.recognise(batch, torch.tensor(list(map(len, spectra))))
    differences = []
    for clip, ours, count in zip(clips, probabilities, frames, strict=True):
        theirs = original.probabilities(clip)
        if ours[:count].shape != theirs.shape:
            raise ValueError(f"shape {list(ours[:count].shape)}, not {list(theirs.shape)}")
        logs = torch.stack([ours[:count], theirs]).clamp(min=_SMALLEST_PROBABILITY).log()
        differences.append((logs[0] - logs[1]).abs().max())
    return float(torch.stack(differences).max())


def _replay(
    script: Script, original: Reference, common: Conversion, clip: Tensor, reason: str
) -> Conversion:
    arguments = {
        "needs_softmax": not are_probabilities(original.scores(clip)),
        "labels": original.labels,
        **common.hyperparameters,
    }
    network = ReplayedStt(Replay(script), **arguments).eval()
    vad = {name.removeprefix("vad."): tensor for name, tensor in common.state_dict.items()}
    load_strictly(network.vad, vad)
    with torch.no_grad():
        network(clip[None])
    notes = {"route": "replay", "reason": reason, **common.notes}
    return replace(common, hyperparameters=arguments, state_dict={}, network=network, notes=notes)


def _clips() -> list[Tensor]:
    """Three lengths that leave different remainders in the hop and in the strides."""
    signal = torch.from_numpy(noisy_speech(SAMPLE_RATE)[SAMPLE_RATE // 2 :]).float()
    return [signal[:40001], signal[40001:59200], signal[-MIN_SAMPLES:]]


def _vad_notice() -> bytes:
    """The licence that comes with the VAD's weights, which every copy of them must carry."""
    package = metadata.distribution("silero-vad")
    text = package.read_text("licenses/LICENSE") or package.read_text("LICENSE")
    if text is None:
        raise CheckpointError("The silero-vad package has lost its LICENSE. Install it again.")
    return f"vad.onnx holds Silero VAD's weights, under this licence.\n\n{text}".encode()
