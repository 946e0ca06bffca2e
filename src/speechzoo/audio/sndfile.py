"""WAV, FLAC, Ogg, MP3 and their kin, decoded by libsndfile."""

import io
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

import soundfile

from speechzoo.audio.arrays import pcm_to_float
from speechzoo.audio.decoder import WARM_UP_SECONDS, Samples
from speechzoo.audio.refusals import truncated
from speechzoo.audio.shortcuts import mp3_shortcut
from speechzoo.audio.view import Repair, RepairedView

_UNKNOWN_LENGTH = 2**62


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """A file that soundfile reads straight through.

    soundfile seeks after every read of a seekable file. That makes the MP3 and Opus decoders
    restart, so blocks would differ from a whole read, and it fails on FLAC of unknown length.
    """

    def seekable(self) -> bool:
        return False


class SndfileDecoder:
    def __init__(self, file: IO[bytes], repair: Repair, name: str) -> None:
        self._sound = sound = _SequentialFile(_source(file, repair))
        self._file = file
        self._repair = repair
        self._name = name
        self._is_used = False
        self._is_lossy = sound.subtype.startswith(("MPEG", "VORBIS", "OPUS"))
        self.sample_rate: int = sound.samplerate
        self.channels: int = sound.channels
        stated = sound.frames if repair.frames is None else repair.frames
        self.frames: int | None = stated if stated < _UNKNOWN_LENGTH else None

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        if self._is_used:  # Only a new decoder gives the same samples again.
            self._reopen(self._repair)
        self._is_used = True
        position = self._seek(start) if start else 0
        # NumPy turns 16-bit samples into the same floats several times faster than libsndfile.
        dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
        while wanted := size if self.frames is None else min(size, self.frames - position):
            try:
                chunk = self._sound.read(wanted, dtype=dtype, always_2d=True)
            except soundfile.LibsndfileError as error:
                raise truncated(self._name, reason(error)) from error
            if not len(chunk):
                break
            early = max(0, start - position)
            position += len(chunk)
            yield pcm_to_float(chunk[early:])
        # The stated length of a lossy stream is good only to a few of its frames.
        slack = 2304 if self._is_lossy else 0
        if self.frames is not None and position + slack < self.frames:
            raise truncated(
                self._name,
                f"it should last {self.frames / self.sample_rate:.2f} s, but only "
                f"{position / self.sample_rate:.2f} s can be decoded",
            )

    def _seek(self, frame: int) -> int:
        """Move to `frame` or before it, and say where."""
        can_seek = soundfile.SoundFile.seekable(self._sound)  # GSM and some ADPCM cannot.
        if self.frames is None or not can_seek:
            return 0
        try:
            if self._is_lossy:
                frame = max(0, frame - int(WARM_UP_SECONDS * self.sample_rate))
            skipped = 0
            if frame and self._sound.format == "MP3" and self._repair.file_state is not None:
                repair, skipped = mp3_shortcut(self._file, self._repair, frame)
                self._reopen(repair)
            return skipped + int(self._sound.seek(frame - skipped)) if frame else 0
        except soundfile.LibsndfileError as error:
            raise truncated(self._name, reason(error)) from error

    def _reopen(self, repair: Repair) -> None:
        self._sound.close()
        self._sound = _SequentialFile(_source(self._file, repair))

    def close(self) -> None:
        self._sound.close()


def _source(file: IO[bytes], repair: Repair) -> Any:
    """What to give libsndfile. Never the path: it would guess formats from the extension."""
    size = file.seek(0, io.SEEK_END)  # Also empties Python's buffer, as the offset will be shared.
    is_on_disk = isinstance(file, io.BufferedReader | io.BufferedRandom) and sys.platform != "win32"
    if repair.start or repair.size or repair.patches or not is_on_disk:
        return RepairedView(file, repair.start, repair.size or size - repair.start, repair.patches)
    # libsndfile closes a descriptor that it fails to open, even when told not to: give it its own.
    descriptor = os.dup(file.fileno())
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def reason(error: Any) -> str:
    """libsndfile's complaint, as part of a sentence."""
    return str(error.error_string).removeprefix("Error : ").rstrip(".")
