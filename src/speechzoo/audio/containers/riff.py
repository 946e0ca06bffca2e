"""WAV, AIFF and AVI, which are chunks that each state their size."""

import re
import struct
from collections.abc import Iterator
from typing import IO, Literal

from speechzoo.audio.containers.sizes import (
    count_signatures,
    goes_on,
    is_placeholder,
    read_at,
    require_bytes,
    seems_made_up,
    unaccounted,
)
from speechzoo.audio.refusals import (
    cut_in_header,
    cut_short,
    joined,
    unusable,
)
from speechzoo.audio.view import Repair

_Order = Literal["big", "little"]


def inspect_wave(file: IO[bytes], size: int, name: str, order: _Order) -> Repair:
    long_size_at = None
    for tag, body, stated in _chunks(file, size, order):
        if not tag:
            return Repair()  # Odd padding: libsndfile knows more ways round it.
        if tag == b"ds64":
            long_size_at = body + 8
        if tag == b"data" and long_size_at is None:
            return _wave_data(file, size, name, order, body, stated)
        if tag == b"data" and long_size_at is not None:
            (stated,) = struct.unpack("<Q", read_at(file, long_size_at, 8))
            if stated == 0 or stated >= 2**62:
                sizes = struct.pack("<QQ", size - 8, size - body)
                return Repair(patches={long_size_at - 8: sizes})
            require_bytes(name, stated, size - body)
            _check_end(file, size, name, order, body + stated + stated % 2)
            return Repair()
    raise cut_in_header(name)


def _wave_data(
    file: IO[bytes], size: int, name: str, order: _Order, body: int, stated: int
) -> Repair:
    present = size - body

    def to_the_end(caveat: str = "") -> Repair:
        if size >= 2**32:
            raise unusable(
                name,
                "states no true length and is beyond the 4 GB that WAV can describe. "
                "Convert it to RF64 or FLAC.",
            )
        if count_signatures(file, b"WAVEfmt ") > 1:
            raise joined(name)
        sizes = {4: (size - 8).to_bytes(4, order), body - 4: present.to_bytes(4, order)}
        return Repair(patches=sizes, caveat=caveat)

    data_end = body + stated + stated % 2
    end = _skip_metadata(file, size, order, data_end)
    is_bare = end == data_end
    if is_placeholder(stated) or (stated == 0 and is_bare):
        return to_the_end()
    mismatch = f"states {stated:,} bytes of audio but holds {present:,}, all of which are read"
    if stated > size and seems_made_up(stated):
        return to_the_end(mismatch)
    if stated not in (size, size - 8):  # Some recorders count the header as audio.
        require_bytes(name, stated, present)
    if is_bare and present >= 2 * stated and goes_on(file, size, name, end):
        return to_the_end(mismatch)  # A stream's header may describe only its first piece.
    _check_end(file, size, name, order, data_end)
    return Repair()


def inspect_aiff(file: IO[bytes], size: int, name: str) -> Repair:
    for tag, body, stated in _chunks(file, size, "big"):
        if not tag:
            return Repair()
        if tag == b"SSND":
            if (stated == 0 or is_placeholder(stated)) and size < 2**32:
                total, sound = struct.pack(">I", size - 8), struct.pack(">I", size - body)
                return Repair(patches={4: total, body - 4: sound})
            require_bytes(name, stated, size - body)
            _check_end(file, size, name, "big", body + stated + stated % 2)
            return Repair()
    raise cut_in_header(name)


def check_avi(file: IO[bytes], size: int, name: str) -> None:
    """A long file goes on in further RIFF chunks, of the type AVIX."""
    for tag, body, stated in _chunks(file, size, "little", offset=0):
        if tag != b"RIFF" or is_placeholder(stated):
            return
        if body > 8 and read_at(file, body, 4) != b"AVIX":
            raise joined(name)
        if stated > size:
            raise cut_short(name)


def _chunks(
    file: IO[bytes], size: int, order: _Order, offset: int = 12
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the tag, offset of the body and stated size of each RIFF or IFF chunk."""
    while offset + 8 <= size:
        header = read_at(file, offset, 8)
        if not re.fullmatch(rb"[A-Za-z0-9_ ()]{4}", header[:4]):
            yield b"", offset, 0
            return
        stated = int.from_bytes(header[4:], order)
        yield header[:4], offset + 8, stated
        offset += 8 + stated + stated % 2


def _skip_metadata(file: IO[bytes], size: int, order: _Order, offset: int) -> int:
    """Where the whole chunks that start at `offset` end."""
    for tag, body, stated in _chunks(file, size, order, offset):
        if not tag or tag in (b"RIFF", b"RIFX", b"RF64", b"FORM") or body + stated > size:
            break
        offset = body + stated + stated % 2
    return offset


def _check_end(file: IO[bytes], size: int, name: str, order: _Order, end: int) -> None:
    """Chunks of metadata after the audio show that its stated end is true."""
    after_metadata = _skip_metadata(file, size, order, end)
    if goes_on(file, size, name, after_metadata) and after_metadata == end:
        raise unaccounted(name, size - end)
