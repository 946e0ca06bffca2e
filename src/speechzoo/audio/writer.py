"""Writing WAV files in blocks, without ever leaving half of one."""

import contextlib
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from types import TracebackType
from typing import IO, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.errors import AudioError
from speechzoo.files import atomic_output, expand_home
from speechzoo.notices import warn

_UNKNOWN_SIZE = 0xFFFF_FFFF
_FORMATS = {"PCM_16": (1, 2), "FLOAT": (3, 4)}  # The WAV format tag, and bytes per sample.


class WavWriter:
    """A mono WAV file, written inside a `with` block. It appears only if the block succeeds.

    `path` may be `-` for standard output. `FLOAT` keeps every sample exactly. `PCM_16` never clips:
    a file that would is scaled down as a whole, and a pipe, which cannot be, gets an error.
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
        self._peak = 0.0
        self._floats: IO[bytes] | None = None  # Held back until the peak is known.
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
            if self._width == 2 and not self._is_stream:
                self._floats = stack.enter_context(tempfile.TemporaryFile(dir=target.parent))
            self._file.write(self._header(_UNKNOWN_SIZE))
            self._stack = stack.pop_all()
        return self

    def write(self, samples: ArrayLike) -> None:
        """Append `[samples]` floats with a full scale of 1."""
        block = np.asarray(samples, dtype="<f4")
        if block.ndim != 1 or not np.isfinite(block).all():
            raise self._failure("samples must be finite and of one channel")
        size = (self.frames + len(block)) * self._width
        if not self._is_stream and size > _UNKNOWN_SIZE - 44:
            raise self._failure("a WAV file ends at 4 GB. Split the input")
        self._peak = max(self._peak, float(np.abs(block).max(initial=0)))
        if self._width == 2 and self._is_stream and self._peak > 1:
            raise self._failure("16 bits would clip it. Write floats, or a file")
        with self._reporting_failure():
            if self._floats is not None:
                self._floats.write(block.tobytes())
            else:
                self._file.write(_as_int16(block) if self._width == 2 else block.tobytes())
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
            if self._floats is not None:
                self._write_scaled(self._floats)
            if not self._is_stream:
                self._file.seek(0)
                self._file.write(self._header(self.frames * self._width))

    def _write_scaled(self, floats: IO[bytes]) -> None:
        floats.seek(0)
        while data := floats.read(1 << 20):
            self._file.write(_as_int16(np.frombuffer(data, "<f4") / max(1, self._peak)))
        if self._peak > 1:
            warn(
                "{path} was scaled down by {gain:.1f} dB, so that it does not clip.",
                path=self.path,
                gain=20 * np.log10(self._peak),
            )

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
            raise self._failure(error.strerror) from error

    def _failure(self, reason: str | None) -> AudioError:
        return AudioError("Cannot write {path}: {reason}.", path=self.path, reason=reason)


def _as_int16(samples: NDArray[np.floating]) -> bytes:
    return bytes(np.minimum(np.rint(samples * 32768), 32767).astype("<i2").tobytes())
