"""A list that is kept on disk, so that a million values cost no more memory than ten."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

_IN_MEMORY_BYTES = 1 << 20
_Value = TypeVar("_Value")


class Spool(Generic[_Value]):
    """Its file has no name, so nothing but this object writes the pickles that it reads."""

    def __init__(self) -> None:
        self._count = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[_Value]:
        position = 0  # Its own, since several readers may take turns.
        for _ in range(self._count):
            self._file.seek(position)
            value = pickle.load(self._file)
            position = self._file.tell()
            yield value

    def append(self, value: _Value) -> None:
        self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)
        self._file.flush()  # So that a full disk shows here, and not at the first read.
        self._count += 1

    def close(self) -> None:
        with contextlib.suppress(OSError):  # What could not be written is no longer needed.
            self._file.close()
