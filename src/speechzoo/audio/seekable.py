"""A path, pipe or file object as a file that can seek, which most formats need to be checked."""

import contextlib
import io
import math
import os
import shutil
import sys
import tempfile
from typing import IO, Any

from speechzoo.audio.decoder import Limit
from speechzoo.audio.encoded import seconds_so_far
from speechzoo.audio.refusals import unusable
from speechzoo.audio.sources import AudioSource
from speechzoo.errors import AudioError
from speechzoo.files import expand_home

_MOST_PIPED_BYTES = 4_000_000_000
_BLOCK_BYTES = 1 << 16


def open_seekable(source: Any, name: str, limit: Limit, stack: contextlib.ExitStack) -> IO[bytes]:
    """`-` is standard input. `stack` closes what is opened; a file object stays the caller's."""
    if isinstance(source, AudioSource):
        return stack.enter_context(source.open())
    if isinstance(source, bytes | bytearray):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        return _rest_of(source, name, limit, stack)
    if os.fsdecode(source) == "-":
        return _rest_of(sys.stdin.buffer, name, limit, stack)
    file = stack.enter_context(open_path(os.fsdecode(source), name))
    return file if file.seekable() else _rest_of(file, name, limit, stack)


def open_path(path: str, name: str) -> io.BufferedReader:
    if not path:
        raise AudioError("The audio's path is an empty string. Name a file.")
    try:
        return expand_home(path).open("rb")
    except FileNotFoundError:
        raise unusable(name, "does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        if os.path.isdir(expand_home(path)):  # noqa: PTH112 (Windows calls that a lack of rights)
            raise unusable(name, "is a folder. Name an audio file in it.") from None
        reason = getattr(error, "strerror", None) or error
        raise unusable(name, f"cannot be opened: {reason}.") from error


def _rest_of(stream: IO[bytes], name: str, limit: Limit, stack: contextlib.ExitStack) -> IO[bytes]:
    """Copy a stream to a temporary file, unless it proves too long or not to be audio."""
    if isinstance(stream, io.TextIOBase):
        raise unusable(name, "is open as text. Open it with mode 'rb'.")
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    room = min(_MOST_PIPED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
    size, next_check = 0, 2.0 * _BLOCK_BYTES
    while block := stream.read(_BLOCK_BYTES):
        size += len(block)
        if size > room:
            raise unusable(
                name,
                f"goes on beyond {room / 1e6:,.0f} MB, the most that is copied to a temporary file "
                "(4 GB, or half of the free space). Save it as a file, and name that.",
            )
        file.seek(0, io.SEEK_END)
        file.write(block)
        if size >= next_check:
            limit.check(name, seconds_so_far(file, name))
            # Without a limit, one look is enough to refuse what is not audio.
            next_check = size * 1.25 if limit.seconds < math.inf else math.inf
    if not size and isinstance(stream, io.IOBase) and stream.seekable() and stream.tell():
        raise unusable(name, "is positioned at its end. Rewind it with seek(0).")
    return file
