"""The pickles inside PyTorch's files, read without importing or calling anything that they name.

A pickle is a program that calls functions by name. Here each allowed name stands for a few lines
of our own, which build a numpy array or a plain container. Any other name is refused.
"""

import codecs
import io
import math
import pickle
import pickletools
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PICKLE_BYTES = 200_000_000  # a lemmatizer's dictionary is pickled too
MAX_TENSOR_BYTES = 8_000_000_000  # of all a file's storages together, and of any view of one

Array = NDArray[Any]
Unpickled = Any
"""Whatever a file holds: containers, numbers, text, tensors and `Foreign` objects."""

_BFLOAT16 = "BFloat16Storage"
_STORED_TYPES = {
    _BFLOAT16: "<u2",
    "BoolStorage": "?",
    "ByteStorage": "u1",
    "CharStorage": "i1",
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "IntStorage": "<i4",
    "LongStorage": "<i8",
    "ShortStorage": "<i2",
}


class RefusedError(Exception):
    """The file may be sound, but goes past a limit or names something that is not allowed."""


class Foreign:
    """Stands for an object whose class was neither imported nor called.

    Attributes:
        name: The class or function that the file asked for.
        arguments, state, items: The plain data that it would have been given.
    """

    name = ""
    arguments: tuple[Unpickled, ...]
    state: Unpickled
    items: list[Unpickled]

    def __new__(cls, *arguments: Unpickled, **keywords: Unpickled) -> "Foreign":
        self = super().__new__(cls)
        self.arguments, self.state, self.items = arguments, None, []
        return self

    def __call__(self, *arguments: Unpickled, **keywords: Unpickled) -> "Foreign":
        return type(self)(*arguments)

    def __setstate__(self, state: Unpickled) -> None:
        self.state = state

    def __setitem__(self, key: Unpickled, value: Unpickled) -> None:
        self.items.append((key, value))

    def append(self, item: Unpickled) -> None:
        self.items.append(item)

    def __repr__(self) -> str:
        return f"<{self.name}>"


@dataclass(frozen=True)
class Storage:
    """The memory that tensors are views of. numpy has no bfloat16, so that becomes float32."""

    kind: str
    values: Array

    @property
    def stored_bytes(self) -> int:
        return self.values.size * np.dtype(_STORED_TYPES[self.kind]).itemsize

    def fill(self, data: bytes) -> None:
        if len(data) != self.stored_bytes:
            raise EOFError("a tensor is cut short")
        stored = np.frombuffer(data, _STORED_TYPES[self.kind])
        if self.kind == _BFLOAT16:
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        self.values[:] = stored

    def view(self, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
        """Unlike `as_strided`, numpy's constructor checks that the view stays inside the buffer."""
        size, dtype = self.values.itemsize, self.values.dtype
        if math.prod(shape) * size > MAX_TENSOR_BYTES:
            raise RefusedError(f"it holds a tensor of over {MAX_TENSOR_BYTES // 10**9} GB")
        if 0 in shape:
            return np.empty(shape, dtype)
        if not self.values.size or min(offset, *shape, *strides, 0) < 0:
            raise ValueError("a tensor lies outside its storage")
        return np.ndarray(shape, dtype, self.values, offset * size, [s * size for s in strides])


def _numpy_scalar(dtype: Foreign, data: bytes) -> object:
    kind = np.dtype(str(dtype.arguments[0]))
    return np.frombuffer(data, kind)[0].item() if kind.kind in "biuf" else Foreign()


def _first(value: Unpickled, *_: Unpickled) -> Unpickled:
    return value


_TENSOR = "torch._utils._rebuild_tensor_v2"
_BUILDERS: dict[str, Callable[..., object]] = {
    "_codecs.encode": lambda text, _: codecs.latin_1_encode(text)[0],
    "__builtin__.set": set,
    "builtins.set": set,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": lambda counts=(): dict(counts),
    "collections.defaultdict": lambda *_: {},
    "numpy._core.multiarray.scalar": _numpy_scalar,
    "numpy.core.multiarray.scalar": _numpy_scalar,
    "torch._utils._rebuild_parameter": _first,
    "torch.jit._pickle.build_boollist": _first,
    "torch.jit._pickle.build_doublelist": _first,
    "torch.jit._pickle.build_intlist": _first,
    "torch.jit._pickle.build_tensorlist": _first,
    "torch.jit._pickle.restore_type_tag": _first,
}
_INERT = ("datetime.datetime", "numpy.dtype", "torch.device")  # each is read as a `Foreign`
_SCRIPT_CLASSES = "__torch__."  # and so is each class of a TorchScript file


class Reader:
    """Reads one file's pickles. Its tensors hold nothing until their `storages` are filled.

    Args:
        wrap: Applied to each tensor, which must stay a view of the same memory.
        tolerant: Read a name that is not allowed as a `Foreign`, where it would be refused.
    """

    def __init__(self, wrap: Callable[[Array], object] = _first, tolerant: bool = False) -> None:
        self._wrap, self._tolerant = wrap, tolerant
        self._allocated = 0
        self.storages: dict[str, Storage] = {}

    def load(self, file: io.BytesIO) -> Unpickled:
        """The next pickle of a file."""
        start = file.tell()
        _check_sizes(file)
        file.seek(start)
        reader = self

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> object:
                return reader._meaning_of(module, name)

            def persistent_load(self, identity: Unpickled) -> object:
                return reader._storage(identity)

        return Unpickler(file, encoding="utf-8").load()

    def _meaning_of(self, module: str, name: str) -> object:
        qualified = f"{module}.{name}"
        if module in ("torch", "torch.cuda") and name in _STORED_TYPES:
            return name
        if qualified == _TENSOR:
            return self._tensor
        if qualified in _BUILDERS:
            return _BUILDERS[qualified]
        if self._tolerant or qualified in _INERT or qualified.startswith(_SCRIPT_CLASSES):
            return type("Foreign", (Foreign,), {"name": qualified})
        raise RefusedError(
            f"it names {qualified[:100]!r}, which is neither a tensor nor plain data"
        )

    def _storage(self, identity: Unpickled) -> Storage | Foreign:
        if identity[0] != "storage" or identity[1] not in _STORED_TYPES:
            return Foreign()
        kind, key, _device, count = identity[1:5]
        if key not in self.storages:
            dtype = np.dtype(np.float32 if kind == _BFLOAT16 else _STORED_TYPES[kind])
            self._allocated += int(count) * dtype.itemsize
            if self._allocated > MAX_TENSOR_BYTES:
                raise RefusedError(f"its tensors take over {MAX_TENSOR_BYTES // 10**9} GB")
            self.storages[key] = Storage(kind, np.zeros(count, dtype))
        return self.storages[key]

    def _tensor(
        self, storage: object, offset: int, shape: Sequence[int], strides: Sequence[int], *_: object
    ) -> object:
        if not isinstance(storage, Storage):
            return Foreign()
        return self._wrap(storage.view(offset, shape, strides))


def _check_sizes(file: io.BytesIO) -> None:
    """Python's unpickler allocates whatever length or table index a pickle states."""
    for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
        if opcode.name.endswith("PUT") and int(argument or 0) > count:
            raise ValueError("an index lies outside the pickle")
        if opcode.name.startswith("EXT"):
            raise RefusedError("it names a class by a registered code")
