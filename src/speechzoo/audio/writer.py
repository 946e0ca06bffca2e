"""Writing WAV files in blocks, without ever leaving half of one."""

import contextlib
import os
import struct
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import IO, Literal

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.errors import AudioError, SpeechZooWarning
from speechzoo.files import expand_home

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
        self._partial: Path | None = None
        self._file: IO[bytes]

    def __enter__(self) -> "WavWriter":
        with self._reporting_failure():
            if self._to_stdout:
                self._file = sys.stdout.buffer
            elif self.path.exists() and not self.path.is_file():  # A device or a named pipe.
                self._file = self.path.open("wb")
            else:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._partial = self.path.with_name(f".{os.urandom(6).hex()}.wav.partial")
                self._file = self._partial.open("xb")
            self._file.write(self._header(_UNKNOWN_SIZE))
        return self

    def write(self, samples: ArrayLike) -> None:
        """Append `[samples]` floats with a full scale of 1."""
        block = np.asarray(samples, dtype="<f4")
        if block.ndim != 1 or not np.isfinite(block).all():
            raise AudioError(
                f"Cannot write {self.path}: samples must be finite and of one channel."
            )
        if self._partial and (self.frames + len(block)) * self._width > _UNKNOWN_SIZE - 44:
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
        try:
            if kind is None and self._partial is not None:
                with self._reporting_failure():
                    self._file.seek(0)
                    self._file.write(self._header(self.frames * self._width))
                    self._file.close()
                    self._partial.replace(self.path)
        finally:
            if not self._to_stdout:
                with contextlib.suppress(OSError):  # Already reported, by the write that failed.
                    self._file.close()
            if self._partial is not None:
                self._partial.unlink(missing_ok=True)
        if kind is None and self._clipped:
            warnings.warn(
                f"{self.path}: {self._clipped:,} samples beyond full scale were clipped.",
                SpeechZooWarning,
                stacklevel=2,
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
            raise AudioError(f"Cannot write {self.path}: {error.strerror}.") from error
