"""Opening a TorchScript file, with a clear error for each way in which it can be wrong.

TorchScript is code, and loading it runs some. Such files must come from a trusted source.
"""

import warnings
import zipfile
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from torch.jit._serialization import load  # torch 2.16 no longer has it as `torch.jit.load`

from speechzoo.errors import CheckpointError, first_line

_ZIP = b"PK\x03\x04"


def load_script(path: Path) -> Any:
    """The module in `path`, on the CPU and in evaluation mode."""
    _check_archive(path)
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # TorchScript's deprecation
            return load(file, map_location="cpu").eval()
    except (RuntimeError, ValueError, torch.jit.Error) as error:
        raise CheckpointError(
            f"torch {torch.__version__} cannot load {path}: {first_line(error)}. "
            "Check that it is one of Silero's TorchScript files."
        ) from error


def as_written() -> AbstractContextManager[None]:
    """Run TorchScript without its optimiser, whose warm-up costs more than the probes do."""
    return torch.jit.optimized_execution(False)  # type: ignore[attr-defined]


def _check_archive(path: Path) -> None:
    """A zip file has checksums of its own, which torch ignores."""
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP)) == _ZIP
    names = []
    if is_zip:
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(damaged)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError) as error:
            raise CheckpointError(
                f"{path} is truncated or damaged. Delete it and download it again."
            ) from error
    if not any(name.endswith("/constants.pkl") for name in names):
        raise CheckpointError(
            f"{path} is not a TorchScript file. Give Silero's .jit or .model file, not an ONNX "
            "file or a state dictionary; if it was downloaded, delete it and download it again."
        )
    if any("/code/" in name and "/quantized/" in name for name in names):
        raise CheckpointError(
            f"{path} is a quantised model, which cannot be converted. Use the float file of the "
            "same release: its name has no _q. For a smaller bundle, add precision=fp16."
        )
