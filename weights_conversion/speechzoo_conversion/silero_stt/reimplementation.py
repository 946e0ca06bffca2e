"""Rebuilds a file from its module tree, and compares the result with the file itself."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from speechzoo.errors import first_line
from speechzoo.records import to_builtins
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.silero_stt.reference import Reference
from speechzoo_conversion.silero_stt.structure import UnknownStructureError, read_structure
from speechzoo_conversion.torchscript.files import Script
from speechzoo_models.layers import STFT
from speechzoo_models.silero_stt.graphs import SileroStt
from speechzoo_models.silero_stt.model import Recogniser

# On log-probabilities, so that a fault shows even where the output is flat or saturated.
_SELF_CHECK_LIMIT = 5e-3  # rounding reaches 2e-4 on random weights, and a wrong activation 0.1
_SMALLEST_PROBABILITY = 1e-20


def reimplement(
    script: Script, stft: STFT | None, original: Reference, shared: Conversion, clips: list[Tensor]
) -> Conversion:
    """`shared`, with the file's layers and weights added.

    Raises:
        UnknownStructureError: The blocks are unknown, or do something else than we assume.
    """
    structure = read_structure(script)
    if stft is None:
        raise UnknownStructureError("it does not start with an stft")
    arguments = {
        "fft_size": stft.n_fft,
        "hop": stft.hop_length,
        "window_size": stft.win_length,
        "smoothing_taps": len(structure.smoothing),
        "layers": structure.layers,
        **to_builtins(shared.hyperparameters),
    }
    state = {
        "recogniser.stft.window": stft.window,
        "recogniser.normaliser.smoothing": structure.smoothing,
        **{f"recogniser.layers.{name}": tensor for name, tensor in structure.weights.items()},
        **shared.state_dict,
    }
    try:
        network = SileroStt(**arguments).eval()
        load_strictly(network, state, "the file")
        deviation = _self_check(network.recogniser, original, clips)
    except (RuntimeError, ValueError) as error:
        cause = first_line(error)
        raise UnknownStructureError(f"its layers do not fit together ({cause})") from error
    if not deviation <= _SELF_CHECK_LIMIT:  # NaN fails too
        raise UnknownStructureError(
            f"the reimplementation fails its self-check (log-probabilities differ by "
            f"{deviation:.2g}, limit {_SELF_CHECK_LIMIT:g})"
        )

    notes = {"route": "reimplementation", "self_check": float(f"{deviation:.2g}"), **shared.notes}
    if structure.uncalled:
        notes["dropped"] = f"{', '.join(structure.uncalled)}: never called by the original"
    return replace(shared, hyperparameters=arguments, state_dict=state, notes=notes)


@torch.no_grad()
def _self_check(recogniser: Recogniser, original: Reference, clips: list[Tensor]) -> float:
    """The largest difference between a ragged batch here and its items alone in the original.

    The spectra come from `torch.stft`, as the original's do. With its rounding out of the way the
    limit can be tight; our own STFT is part of the verification that follows the export.
    """
    stft = recogniser.stft
    geometry = (stft.n_fft, stft.hop_length, stft.win_length, stft.window)
    spectra = [torch.stft(clip, *geometry, return_complex=True).abs().T for clip in clips]
    batch = pad_sequence(spectra, batch_first=True).transpose(1, 2)  # [batch, bins, frames]
    lengths = torch.tensor([len(spectrum) for spectrum in spectra])
    probabilities, frames = recogniser.from_spectrum(batch, lengths)

    differences = []
    for clip, padded, count in zip(clips, probabilities, frames, strict=True):
        ours, theirs = padded[:count], original.probabilities(clip)
        if ours.shape != theirs.shape:
            raise ValueError(f"shape {list(ours.shape)}, not {list(theirs.shape)}")
        differences.append((_log(ours) - _log(theirs)).abs().max())
    return float(torch.stack(differences).max())


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=_SMALLEST_PROBABILITY).log()
