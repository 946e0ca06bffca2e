"""Opening a TorchScript file, with a clear error for each way in which it can be wrong.

TorchScript is code, and loading it runs some. Such files must come from a trusted source.
"""

import fnmatch
import re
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
# Judged by what the code calls. A float model that was prepared for quantisation holds classes
# from the same packages (`FloatFunctional`, `QuantStub`), which do nothing there.
_QUANTISED_CALL = re.compile(rb"\bops\.quantized\.|\btorch\.quantized?_\w+\(")

Script = Any
"""A loaded TorchScript module, whose attributes are whatever its file says."""


def load_script(path: Path) -> Script:
    """The module in `path`, on the CPU and in evaluation mode."""
    _check_archive(path)
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # TorchScript's deprecation
            return load(file, map_location="cpu").eval()
    except (RuntimeError, ValueError, torch.jit.Error) as error:
        raise CheckpointError(
            f"torch {torch.__version__} cannot load {path}: {first_line(error)}. "
            "Check that it is the TorchScript file that its authors published."
        ) from error


def as_written() -> AbstractContextManager[None]:
    """Run TorchScript without its optimiser, whose warm-up costs more than the probes do."""
    return torch.jit.optimized_execution(False)  # type: ignore[attr-defined]


def _check_archive(path: Path) -> None:
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP)) == _ZIP
    code = _read_code(path) if is_zip else b""
    if not code:
        raise CheckpointError(
            f"{path} is not a TorchScript file. Give the authors' .jit or .model file, not an ONNX "
            "file or a state dictionary; if it was downloaded, delete it and download it again."
        )
    if _QUANTISED_CALL.search(code):
        raise CheckpointError(
            f"{path} is a quantised model, which cannot be converted. Use the float file of the "
            "same release: its name has no _q. For a smaller bundle, add precision=fp16."
        )


def _read_code(path: Path) -> bytes:
    """All the TorchScript source in an archive, whose checksums torch itself would ignore."""
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
            sources = fnmatch.filter(archive.namelist(), "*/code/*.py")
            return b"\n".join(archive.read(name) for name in sources)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError) as error:
        raise CheckpointError(
            f"{path} is truncated or damaged. Delete it and download it again."
        ) from error
