"""Writing WAV files in blocks, without ever leaving half of one."""

import contextlib
import os
import struct
import sys
from collections.abc import Iterator
from types import TracebackType
from typing import IO, Literal

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.errors import AudioError
from speechzoo.files import atomic_output, expand_home
from speechzoo.notices import warn

_UNKNOWN_SIZE = 0xFFFF_FFFF
_FORMATS = {"PCM_16": (1, 2), "FLOAT": (3, 4)}  # The WAV format tag, and bytes per sample.


class WavWriter:
    """A mono WAV file, written inside a `with` block. It appears only if the block succeeds.

    `path` may be `-` for standard output. `PCM_16` clips at full scale, with a warning; `FLOAT`
    keeps every sample exactly.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        sample_rate: int,
        subtype: Literal["PCM_16", "FLOAT"] = "PCM_16",
    ) -> None:
        if subtype not in _FORMATS:
            raise AudioError(f"Unknown WAV subtype {subtype!r}. Choose PCM_16 or FLOAT.")
        self.path = expand_home(path)
        self.sample_rate = int(sample_rate)
        self.frames = 0
        self._to_stdout = os.fspath(path) == "-"
        self._tag, self._width = _FORMATS[subtype]
        self._clipped = 0
        self._is_stream = True  # Its header cannot be corrected, and it may be of any length.
        self._file: IO[bytes]
        self._stack: contextlib.ExitStack

    def __enter__(self) -> "WavWriter":
        with self._reporting_failure(), contextlib.ExitStack() as stack:
            if self._to_stdout:
                self._file = sys.stdout.buffer
            else:
                target = stack.enter_context(atomic_output(self.path, overwrite=True))
                self._file = stack.enter_context(target.open("wb"))
                self._is_stream = target == self.path
            self._file.write(self._header(_UNKNOWN_SIZE))
            self._stack = stack.pop_all()
        return self

    def write(self, samples: ArrayLike) -> None:
        """Append `[samples]` floats with a full scale of 1."""
        block = np.asarray(samples, dtype="<f4")
        if block.ndim != 1 or not np.isfinite(block).all():
            raise AudioError(
                f"Cannot write {self.path}: samples must be finite and of one channel."
            )
        size = (self.frames + len(block)) * self._width
        if not self._is_stream and size > _UNKNOWN_SIZE - 44:
            raise AudioError(f"Cannot write {self.path}: a WAV file ends at 4 GB. Split the input.")
        if self._width == 2:
            self._clipped += int(np.count_nonzero(np.abs(block) > 1))
            block = np.clip(np.rint(block * 32768), -32768, 32767).astype("<i2")
        with self._reporting_failure():
            self._file.write(block.tobytes())
            self._file.flush()
        self.frames += len(block)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None:
            with contextlib.suppress(OSError):  # Already reported, by the write that failed.
                self._stack.__exit__(kind, error, traceback)
            return
        with self._reporting_failure(), self._stack:
            if not self._is_stream:
                self._file.seek(0)
                self._file.write(self._header(self.frames * self._width))
        if self._clipped:
            warn(f"{self.path}: {self._clipped:,} samples beyond full scale were clipped.")

    def _header(self, size: int) -> bytes:
        rate, width = self.sample_rate, self._width
        return (
            struct.pack("<4sI4s", b"RIFF", min(size + 36, _UNKNOWN_SIZE), b"WAVE")
            + struct.pack(
                "<4sIHHIIHH", b"fmt ", 16, self._tag, 1, rate, rate * width, width, 8 * width
            )
            + struct.pack("<4sI", b"data", size)
        )

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise AudioError(f"Cannot write {self.path}: {error.strerror}.") from error
