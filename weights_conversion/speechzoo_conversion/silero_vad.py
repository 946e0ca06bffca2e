"""Converts Silero VAD's TorchScript file. Only its 16 kHz network is kept."""

from pathlib import Path
from typing import Any

from speechzoo.errors import CheckpointError
from speechzoo_conversion.base import Conversion
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torchscript import load_script

__all__ = ["convert"]

SAMPLE_RATE = 16000
_FRAME_SAMPLES = 512  # stated only in the original's code

_RULES: list[Rename | Drop] = [
    Drop(r"_model_8k\..*", "the separate network for 8 kHz"),
    Rename(r"_model\.stft\.forward_basis_buffer", "basis", lambda basis: basis[:, 0]),
    Rename(r"_model\.encoder\.(\d+)\.reparam_conv\.(weight|bias)", r"encoder.\1.\2"),
    Rename(r"_model\.decoder\.rnn\.(\w+)", r"rnn.\1_l0"),
    Rename(r"_model\.decoder\.decoder\.2\.weight", "output.weight", lambda taps: taps[:, :, 0]),
    Rename(r"_model\.decoder\.decoder\.2\.bias", "output.bias"),
]


def convert(sources: Sources) -> Conversion:
    return read_vad(sources.original())


def read_vad(path: Path) -> Conversion:
    script = load_script(path)
    try:
        sizes = _hyperparameters(script._model)
    except AttributeError as error:
        raise CheckpointError(
            f"{path} is not Silero VAD 5 or 6 (its class is {script.original_name}). Check that "
            "model= names the checkpoint's family, or leave out checkpoint= for the released file."
        ) from error
    return Conversion(
        original=path,
        hyperparameters=sizes,
        state_dict=remap(script.state_dict(), _RULES, str(path)),
        settings={
            "sample_rate": SAMPLE_RATE,
            "frame_samples": _FRAME_SAMPLES,
            "state_size": 2 * sizes["hidden_size"] + sizes["context_samples"],
        },
    )


def _hyperparameters(model: Any) -> dict[str, Any]:
    convs = [block.reparam_conv for block in model.encoder.children()]
    return {
        "frame_samples": _FRAME_SAMPLES,
        "context_samples": model.context_size_samples,
        "fft_size": model.stft.filter_length,
        "hop": model.stft.hop_length,
        "channels": [len(conv.weight) for conv in convs],
        "strides": [conv.stride[0] for conv in convs],
        "hidden_size": model.decoder.rnn.weight_hh.shape[1],
    }
