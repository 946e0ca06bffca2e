"""Opening an audio file by its content: libsndfile first, PyAV for what that cannot read."""

import contextlib
import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from typing import IO, Any

import soundfile

from speechzoo.audio.arrays import pcm_to_float
from speechzoo.audio.containers import Repair, inspect, not_audio, truncated
from speechzoo.audio.decoder import WARM_UP_SECONDS, Decoder, Samples
from speechzoo.audio.mpeg import FrameIndex, skip_tags
from speechzoo.audio.signatures import HEAD_BYTES, MEDIA
from speechzoo.audio.view import RepairedView
from speechzoo.errors import AudioError
from speechzoo.files import expand_home
from speechzoo.notices import warn

_UNKNOWN_LENGTH = 2**62
_UNRECOGNISED_FORMAT = 1  # libsndfile's SF_ERR_UNRECOGNISED_FORMAT
_RARE_CODEC = re.compile(rb"RIFF....WAVE|OggS|NIST_1A|caff|FORM....AIFC", re.DOTALL)
_LONG_FILE_BYTES = 1 << 20
_inspected: dict[tuple[int, ...], Repair] = {}


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """A file that soundfile reads straight through.

    soundfile seeks after every read of a seekable file. That makes the MP3 and Opus decoders
    restart, so blocks would differ from a whole read, and it fails on FLAC of unknown length.
    """

    def seekable(self) -> bool:
        return False


class _SndfileDecoder:
    def __init__(self, sound: _SequentialFile, file: IO[bytes], repair: Repair, name: str) -> None:
        self._sound = sound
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
        if self._is_used:
            self._sound.close()
            size_of_file = self._file.seek(0, io.SEEK_END)
            self._sound = _SequentialFile(_source(self._file, size_of_file, self._repair))
        self._is_used = True
        position = self._seek(start) if start else 0
        # NumPy turns 16-bit samples into the same floats several times faster than libsndfile.
        dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
        while wanted := size if self.frames is None else min(size, self.frames - position):
            try:
                chunk = self._sound.read(wanted, dtype=dtype, always_2d=True)
            except soundfile.LibsndfileError as error:
                raise AudioError(
                    f"{self._name} is truncated or damaged ({_reason(error)}). "
                    "Copy or download it again."
                ) from error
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
            if self._repair.index is not None:
                return self._reopen(self._repair.index, frame)
            if self._is_lossy:
                frame = max(0, frame - int(WARM_UP_SECONDS * self.sample_rate))
            return int(self._sound.seek(frame)) if frame else 0
        except soundfile.LibsndfileError as error:
            raise truncated(self._name, _reason(error)) from error

    def _reopen(self, index: FrameIndex, frame: int) -> int:
        self._sound.close()  # It may share the file's offset, which the index moves.
        self._file.seek(0, io.SEEK_END)
        found = index.view_from(self._file, frame)
        size = self._file.seek(0, io.SEEK_END)
        if found is None:
            self._sound = _SequentialFile(_source(self._file, size, self._repair))
            return 0
        view, position = found
        self._sound = _SequentialFile(io.BufferedReader(view))  # It reads a few bytes at a time.
        return position

    def close(self) -> None:
        self._sound.close()


def open_path(path: str, name: str, stack: contextlib.ExitStack, track: int | None) -> Decoder:
    """Open a file, a named pipe or, for `-`, standard input. `stack` closes what is opened."""
    if not path:
        raise AudioError("The audio's path is an empty string. Name a file.")
    if path == "-":
        return open_file(sys.stdin.buffer, name, stack, track)
    try:
        file = stack.enter_context(expand_home(path).open("rb"))
    except FileNotFoundError:
        raise AudioError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise AudioError(f"{path} is a folder. Name an audio file in it.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise AudioError(f"{path} cannot be opened: {reason}.") from error
    return decode(file if file.seekable() else _spool(file, stack), name, stack, track)


def open_file(
    file: IO[bytes], name: str, stack: contextlib.ExitStack, track: int | None
) -> Decoder:
    """Open the rest of a binary file object, which stays the caller's to close."""
    if isinstance(file, io.TextIOBase):
        raise AudioError(f"{name} is open as text. Open it with mode 'rb'.")
    rest = _spool(file, stack)
    if not rest.tell() and isinstance(file, io.IOBase) and file.seekable() and file.tell():
        raise AudioError(f"{name} is positioned at its end. Rewind it with seek(0).")
    return decode(rest, name, stack, track)


def _spool(pipe: IO[bytes], stack: contextlib.ExitStack) -> IO[bytes]:
    """Copy a stream to a temporary file, since most formats can only be checked by seeking."""
    import tempfile

    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, file)
    return file


def decode(file: IO[bytes], name: str, stack: contextlib.ExitStack, track: int | None) -> Decoder:
    """Open the whole of a file that can seek."""
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise AudioError(f"{name} is empty (0 bytes). Record or copy it again.")
    repair = _inspect_once(file, size, name)
    if repair.caveat:
        warn(f"{name} {repair.caveat}.")
    file.seek(skip_tags(file))
    head = file.read(HEAD_BYTES)
    if MEDIA.match(head):
        return _open_media(file, size, name, stack, track)
    try:
        sound = _SequentialFile(_source(file, size, repair))
    except soundfile.LibsndfileError as error:
        if _RARE_CODEC.match(head):
            return _open_media(file, size, name, stack, track, after=_reason(error))
        raise _unreadable(name, head, error) from error
    return stack.enter_context(contextlib.closing(_SndfileDecoder(sound, file, repair, name)))


def _inspect_once(file: IO[bytes], size: int, name: str) -> Repair:
    """Some checks read the whole file, which must not happen again for each of its segments."""
    if size < _LONG_FILE_BYTES or not isinstance(file, io.BufferedReader):
        return inspect(file, size, name)
    status = os.fstat(file.fileno())
    identity = (status.st_dev, status.st_ino, status.st_ctime_ns, size)
    repair = _inspected.get(identity)
    if repair is None:
        if len(_inspected) >= 256:
            _inspected.clear()
        repair = _inspected[identity] = inspect(file, size, name)
    return repair


def _source(file: IO[bytes], size: int, repair: Repair) -> Any:
    """What to give libsndfile. Never the path: it would guess formats from the extension."""
    is_on_disk = isinstance(file, io.BufferedReader | io.BufferedRandom) and sys.platform != "win32"
    if repair.start or repair.size or repair.patches or not is_on_disk:
        return RepairedView(file, repair.start, repair.size or size - repair.start, repair.patches)
    # libsndfile closes a descriptor that it fails to open, even when told not to: give it its own.
    descriptor = os.dup(file.fileno())
    file.seek(0, io.SEEK_END)  # Empties Python's buffer, so that it notices the shared offset move.
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def _open_media(
    file: IO[bytes],
    size: int,
    name: str,
    stack: contextlib.ExitStack,
    track: int | None,
    after: str = "",
) -> Decoder:
    from speechzoo.audio.media import MediaDecoder

    return MediaDecoder(RepairedView(file, 0, size, {}), name, stack, track, after)


def _reason(error: Any) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")


def _unreadable(name: str, head: bytes, error: Any) -> AudioError:
    if head.startswith(b"version https://git-lfs"):
        return AudioError(f"{name} is a Git LFS pointer, not audio. Fetch it with `git lfs pull`.")
    if head.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        return AudioError(f"{name} is a web page, not audio. Download the file itself.")
    if error.code == _UNRECOGNISED_FORMAT:
        return not_audio(name)
    return AudioError(f"{name} is truncated or damaged. Copy or download it again.")
