"""Reading tensors without PyTorch: `torch.save` files old and new, TorchScript and safetensors."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from speechzoo.errors import CheckpointError, first_line
from speechzoo.originals.unpickling import (
    MAX_PICKLE_BYTES,
    Array,
    Foreign,
    Reader,
    RefusedError,
    Unpickled,
)

_ZIP_SIGNATURE = b"PK\x03\x04"
_LEGACY_SIGNATURE = 0x1950A86A20F9469CFC6C


def read_tensors(path: Path, key: str | None = None) -> dict[str, Array]:
    """A file's state dict. `key` says where it lies in a file that holds more."""
    if path.suffix == ".safetensors":
        return _read_safetensors(path)
    state = read_contents(path, Reader())
    if isinstance(state, Foreign) and is_torchscript(path):
        with parsing(path), zipfile.ZipFile(path) as archive:
            state = dict(_script_tensors(archive, state))
    if key is not None:
        state = state.get(key) if isinstance(state, Mapping) else None
    if not isinstance(state, Mapping) or not all(isinstance(t, np.ndarray) for t in state.values()):
        raise CheckpointError(
            "{path} holds no state dict{place}. Check that it is this model's checkpoint.",
            path=path,
            place=f" under {key!r}" if key else "",
        )
    return {str(name): tensor for name, tensor in state.items()}


def read_contents(path: Path, reader: Reader) -> Unpickled:
    """All that `torch.save` was given, or a TorchScript file's tree of modules."""
    with parsing(path):
        return _read_zip(path, reader) if _is_zip(path) else _read_legacy(path, reader)


def is_torchscript(path: Path) -> bool:
    if not _is_zip(path):
        return False
    with parsing(path), zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Damaged input fails in every way that a parser can. Make one clear error of them all."""
    try:
        yield
    except CheckpointError:
        raise
    except RefusedError as error:
        raise CheckpointError(
            "{path} is refused: {cause}. Save its state dict alone, and give that file.",
            path=path,
            cause=str(error),
        ) from error
    except Exception as error:
        cause = first_line(error).split(". ")[0]
        raise CheckpointError(
            "{path} is truncated, or is not a PyTorch checkpoint ({cause}). "
            "Download or copy it again.",
            path=path,
            cause=cause,
        ) from error


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE


def _read_zip(path: Path, reader: Reader) -> Unpickled:
    """From PyTorch 1.6: one pickle, and a member for each storage."""
    with zipfile.ZipFile(path) as archive:
        root = _root(archive)
        order = f"{root}/byteorder"
        if order in archive.namelist() and _read_member(archive, order) != b"little":
            raise RefusedError("it was saved on a big-endian machine")
        contents = reader.load(io.BytesIO(_read_member(archive, f"{root}/data.pkl")))
        for key, storage in reader.storages.items():
            with archive.open(f"{root}/data/{key}") as file:
                storage.fill(file.read(storage.stored_bytes + 1))  # to its end, to check the CRC
        return contents


def _root(archive: zipfile.ZipFile) -> str:
    return archive.namelist()[0].partition("/")[0]


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_PICKLE_BYTES:
        raise RefusedError(f"it holds over {MAX_PICKLE_BYTES // 10**6} MB that are not tensors")
    return archive.read(name)


def _read_legacy(path: Path, reader: Reader) -> Unpickled:
    """Before PyTorch 1.6: three header pickles, the contents, the storages' order, their data."""
    with path.open("rb") as file:
        pickles = io.BytesIO(file.read(MAX_PICKLE_BYTES))
        if reader.load(pickles) != _LEGACY_SIGNATURE:
            raise ValueError("it lacks PyTorch's signature")
        _protocol, _system, contents, order = (reader.load(pickles) for _ in range(4))
        if sorted(order) != sorted(reader.storages):
            raise ValueError("its storages are not those of its tensors")
        file.seek(pickles.tell())
        for key in order:
            file.read(8)  # the element count, which the contents gave already
            storage = reader.storages[key]
            storage.fill(file.read(storage.stored_bytes))
        return contents


def _script_tensors(
    archive: zipfile.ZipFile, module: Foreign, prefix: str = ""
) -> Iterator[tuple[str, Array]]:
    """What `state_dict()` gives: a module also stores tensors that are only working state."""
    weights = _parameters_and_buffers(archive, module.name)
    for name, value in module.state.items():
        if isinstance(value, Foreign) and isinstance(value.state, dict):
            yield from _script_tensors(archive, value, f"{prefix}{name}.")
        elif name in weights and value is not None:
            yield prefix + name, value


def _parameters_and_buffers(archive: zipfile.ZipFile, qualified: str) -> list[str]:
    """Their names open the class's source, which is searched as text."""
    *folders, name = qualified.split(".")
    source = _read_member(archive, f"{_root(archive)}/code/{'/'.join(folders)}.py").decode()
    lists = rf"^class {re.escape(name)}\(Module\):\n((?:  __(?:parameters|buffers)__ = .*\n)*)"
    declared = re.search(lists, source, re.MULTILINE)
    return re.findall(r'"([^"]+)"', declared[1]) if declared else []


def _read_safetensors(path: Path) -> dict[str, Array]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(path)
    except (SafetensorError, TypeError) as error:  # the latter for a type that numpy lacks
        raise CheckpointError(
            "{path} cannot be read: {cause}. Download or copy it again.",
            path=path,
            cause=first_line(error),
        ) from error
