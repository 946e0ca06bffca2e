"""Ogg, MP4 and Matroska, which may hold several streams side by side."""

import struct
from typing import IO

from speechzoo.audio.containers.sizes import (
    count_signatures,
    read_at,
    refuse_another,
)
from speechzoo.audio.refusals import (
    cut_short,
    joined,
    truncated,
)
from speechzoo.audio.view import Repair

_OGG_LONGEST_PAGE = 65_307
_OGG_FIRST_PAGE = b"OggS\0\x02" + bytes(8)


def inspect_ogg(file: IO[bytes], size: int, name: str) -> Repair:
    """The last page must be whole. It need not be flagged as last: live recorders omit that."""
    tail = read_at(file, max(0, size - 2 * _OGG_LONGEST_PAGE), 2 * _OGG_LONGEST_PAGE)
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return Repair()
    if page + _ogg_page_size(tail[page:]) > len(tail):
        raise truncated(name, "its last Ogg page is incomplete")
    streams = offset = 0  # Those that play together all begin before any goes on.
    while (first_page := read_at(file, offset, 27 + 255)).startswith(_OGG_FIRST_PAGE):
        streams, offset = streams + 1, offset + _ogg_page_size(first_page)
    if count_signatures(file, _OGG_FIRST_PAGE) > max(1, streams):
        raise joined(name)
    caveat = "" if tail[page + 5] & 0x04 else "has no end-of-stream mark, as if recorded live"
    return Repair(caveat=caveat, has_tracks=streams > 1)


def _ogg_page_size(page: bytes) -> int:
    segments = page[:27].ljust(27, b"\xff")[26]
    return 27 + segments + sum(page[27 : 27 + segments])


def check_mp4(file: IO[bytes], size: int, name: str) -> None:
    """Walk the boxes at the top level, which together fill the file."""
    offset = 0
    while offset + 16 <= size:
        length, tag, long_length = struct.unpack(">I4sQ", read_at(file, offset, 16))
        if tag == b"ftyp" and offset:
            raise joined(name)
        length = long_length if length == 1 else length
        if length < 8:  # Zero means to the end of the file.
            return
        offset += length
        if offset > size and tag in (b"mdat", b"moof"):
            raise cut_short(name)


def check_matroska(file: IO[bytes], size: int, name: str) -> None:
    """The file is a header and a segment, each with an ID and a size of 1 to 8 bytes."""
    offset = 0
    for _ in range(2):
        field = read_at(file, offset + 4, 8).ljust(8, b"\0")
        width = min(8, 9 - field[0].bit_length())
        unknown = 2 ** (7 * width) - 1
        length = int.from_bytes(field[:width], "big") & unknown
        if length in (0, unknown):  # A live recording. Each header names its type of document.
            if count_signatures(file, b"B\x82\x84webm", b"B\x82\x88matr") > 1:
                raise joined(name)
            return
        offset += 4 + width + length
    if offset > size:
        raise cut_short(name)
    refuse_another(file, name, offset)
