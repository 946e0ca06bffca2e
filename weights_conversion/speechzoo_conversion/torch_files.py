"""Reading PyTorch checkpoints without running the code that they name.

PyTorch's safe loader reads most files. It refuses those that trainers write, which also hold
dates, data frames or framework objects; these are read here by an unpickler that builds tensors
and plain containers, and puts an inert :class:`Foreign` in place of everything else.
"""

import codecs
import io
import pickle
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from speechzoo.errors import CheckpointError, first_line

__all__ = ["Foreign", "read_torch_file"]

_STORAGE_TYPES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "ShortStorage": torch.int16,
}


class Foreign:
    """Stands for an object whose class was neither imported nor called.

    Attributes:
        name: The class or function that the file asked for.
        arguments, state, items: The plain data that it would have been given.
    """

    name = ""
    arguments: tuple[Any, ...]
    state: Any
    items: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> "Foreign":
        self = super().__new__(cls)
        self.arguments, self.state, self.items = arguments, None, []
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> "Foreign":
        return type(self)(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def append(self, item: Any) -> None:
        self.items.append(item)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def read_torch_file(path: Path) -> Any:
    """The contents of a ``torch.save`` file, zip or legacy, on the CPU."""
    try:
        if _is_torchscript(path):
            raise CheckpointError(
                f"{path} is a TorchScript program, not a file of weights. "
                "Check that model= names the checkpoint's family."
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            return _read_zip(path) if zipfile.is_zipfile(path) else _read_legacy(path)
    except CheckpointError:
        raise
    except Exception as error:  # damaged input fails in every way that a parser can
        cause = first_line(error).split(". ")[0]
        raise CheckpointError(
            f"{path} is truncated, or is not a PyTorch checkpoint ({cause}). "
            "Download or copy it again."
        ) from error


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def _tensor(storage: Any, offset: int, size: Any, stride: Any, *_: Any) -> Any:
    if not isinstance(storage, torch.Tensor):
        return Foreign()
    return storage.as_strided(size, stride, offset)


def _numpy_scalar(dtype: Foreign, data: bytes) -> Any:
    kind = np.dtype(str(dtype.arguments[0]))
    return np.frombuffer(data, kind)[0].item() if kind.kind in "biuf" else Foreign()


_BUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": lambda text, _: codecs.latin_1_encode(text)[0],
    "__builtin__.set": set,
    "builtins.set": set,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": lambda counts=(): dict(counts),
    "collections.defaultdict": lambda *_: {},
    "numpy._core.multiarray.scalar": _numpy_scalar,
    "numpy.core.multiarray.scalar": _numpy_scalar,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
}


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing. ``allocate(key, dtype, count)`` gives the flat tensor behind a storage."""

    def __init__(
        self, file: IO[bytes], allocate: Callable[[str, torch.dtype, int], torch.Tensor]
    ) -> None:
        super().__init__(file, encoding="utf-8")
        self._allocate = allocate
        self.storages: dict[str, torch.Tensor] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        qualified = f"{module}.{name}"
        return _BUILDERS.get(qualified) or type("Foreign", (Foreign,), {"name": qualified})

    def persistent_load(self, identity: Any) -> Any:
        if identity[0] != "storage" or not isinstance(identity[1], torch.dtype):
            return Foreign()
        dtype, key, _device, count = identity[1:5]
        if key not in self.storages:
            self.storages[key] = self._allocate(key, dtype, count)
        return self.storages[key]


def _fill(storage: torch.Tensor, file: IO[bytes]) -> torch.Tensor:
    data = np.frombuffer(file.read(storage.nbytes), np.uint8)
    if len(data) != storage.nbytes:
        raise EOFError("a tensor is cut short")
    storage.view(torch.uint8).numpy()[:] = data
    return storage


def _read_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]

        def read(key: str, dtype: torch.dtype, count: int) -> torch.Tensor:
            with archive.open(f"{root}/data/{key}") as file:
                return _fill(torch.empty(count, dtype=dtype), file)

        return _InertUnpickler(io.BytesIO(archive.read(f"{root}/data.pkl")), read).load()


def _read_legacy(path: Path) -> Any:
    """Before PyTorch 1.6: three header pickles, the contents, the storages' order, their data."""
    with path.open("rb") as file:

        def unpickler() -> _InertUnpickler:
            return _InertUnpickler(file, lambda _, dtype, count: torch.empty(count, dtype=dtype))

        if unpickler().load() != torch.serialization.MAGIC_NUMBER:
            raise ValueError("it lacks PyTorch's signature")
        _protocol, _system = unpickler().load(), unpickler().load()
        main = unpickler()
        contents = main.load()
        for key in unpickler().load():
            file.read(8)  # the element count, which the contents gave already
            _fill(main.storages[key], file)
        return contents
