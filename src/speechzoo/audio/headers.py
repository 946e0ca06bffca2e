"""Checks of a container's header against the file's real size.

libsndfile reads whatever is left of a truncated file without a word, and reads nothing from some
recordings that were piped. Both are settled here, before any decoding.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Literal

from speechzoo.audio import mpeg
from speechzoo.errors import AudioError

_OGG_LONGEST_PAGE = 65_307
_JOINED = "seems to be several recordings joined end to end, and only the first is read"


@dataclass(frozen=True)
class Layout:
    """How to present a file to libsndfile."""

    start: int = 0
    size: int | None = None
    patches: dict[int, bytes] = field(default_factory=dict)
    frames: int | None = None
    """The true length, where libsndfile would only estimate it."""
    caveat: str = ""
    """Something the user should hear about the file, as the end of a sentence."""


def truncated(name: str, detail: str) -> AudioError:
    """The error for a file that ends too soon."""
    return AudioError(f"{name} is truncated or damaged: {detail}. Copy or download it again.")


def not_audio(name: str) -> AudioError:
    """The error for content that no decoder knows."""
    return AudioError(
        f"{name} is not audio in a known format. Use WAV, AIFF, SPHERE, FLAC, Ogg, Opus, MP3 or "
        "M4A; give headerless samples a WAV header first."
    )


def inspect(file: IO[bytes], size: int, name: str) -> Layout:
    """Refuse a truncated file, and say how to read one whose header needs repair."""
    head = _read(file, 0, 12)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:] == b"WAVE":
            return _wave(file, size, name, "big" if head[:4] == b"RIFX" else "little")
        if head[:4] == b"FORM" and head[8:] in (b"AIFF", b"AIFC"):
            return _aiff(file, size, name)
        if head[:4] == b".snd":
            offset, stated = struct.unpack(">II", head[4:])
            if not _is_placeholder(stated):
                _require(name, stated, size - offset)
            return Layout()
        if head.startswith(b"riff.\x91\xcf\x11"):  # Wave64
            (stated,) = struct.unpack("<Q", _read(file, 16, 8))
            if stated < 2**62:
                _require(name, stated, size)
            return Layout()
        if head.startswith(b"caff"):
            return _caf(file, size, name)
    except struct.error:
        raise truncated(name, "it ends inside its header") from None
    if head.startswith(b"NIST_1A"):
        return _sphere(file, size, name)
    if head.startswith(b"OggS"):
        return _ogg(file, size, name)
    return _mp3(file, size, name)


def _read(file: IO[bytes], offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _require(name: str, stated: int, present: int) -> None:
    if stated > present + 1:  # Some writers count a padding byte that they never write.
        raise truncated(
            name, f"its header promises {stated:,} bytes of audio, but {max(present, 0):,} follow"
        )


def _is_placeholder(stated: int) -> bool:
    """Whether this is what a program writes into a pipe, where it cannot know the length.

    ffmpeg writes 2**32 - 1; SoX, arecord, LAME and eSpeak write values at or just under 2**31.
    """
    return stated >= 0xFFFF_0000 or 0x7EFF_0000 <= stated <= 0x8000_0100


def _chunks(
    file: IO[bytes], size: int, order: Literal["big", "little"]
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the tag, offset of the body and stated size of each RIFF or IFF chunk."""
    offset = 12
    while offset + 8 <= size:
        header = _read(file, offset, 8)
        if not _is_tag(header[:4]):
            yield b"", offset, 0
            return
        stated = int.from_bytes(header[4:], order)
        yield header[:4], offset + 8, stated
        offset += 8 + stated + stated % 2


def _is_tag(tag: bytes) -> bool:
    return re.fullmatch(rb"[A-Za-z0-9_ ()]{4}", tag) is not None


def _wave(file: IO[bytes], size: int, name: str, order: Literal["big", "little"]) -> Layout:
    long_size_at = None
    for tag, body, stated in _chunks(file, size, order):
        if not tag:
            return Layout()  # Odd padding: libsndfile knows more ways round it.
        if tag == b"ds64":
            long_size_at = body + 8
        if tag != b"data":
            continue
        present = size - body
        if long_size_at is not None:
            (stated,) = struct.unpack("<Q", _read(file, long_size_at, 8))
            if stated == 0 or stated >= 2**62:
                sizes = struct.pack("<QQ", size - 8, present)
                return Layout(patches={long_size_at - 8: sizes})
        elif _is_placeholder(stated) or (stated == 0 and not _is_chunk(file, body, size)):
            if size >= 2**32:
                raise AudioError(
                    f"{name} states no length and is beyond the 4 GB that WAV can describe. "
                    "Convert it to RF64 or FLAC."
                )
            return Layout(
                patches={4: (size - 8).to_bytes(4, order), body - 4: present.to_bytes(4, order)}
            )
        if stated not in (size, size - 8):  # Some recorders count the header as audio.
            _require(name, stated, present)
        end = body + stated + stated % 2
        following = _read(file, end, 4)
        if following == b"RIFF":
            return Layout(caveat=_JOINED)
        if size - end > 4096 and not _is_tag(following) and not following.startswith(b"ID3"):
            return Layout(caveat=f"has {size - end:,} bytes past its stated length, left unread")
        return Layout()
    raise truncated(name, "it ends inside its header")


def _is_chunk(file: IO[bytes], offset: int, size: int) -> bool:
    header = _read(file, offset, 8)
    return _is_tag(header[:4]) and offset + 8 + int.from_bytes(header[4:], "little") <= size


def _aiff(file: IO[bytes], size: int, name: str) -> Layout:
    for tag, body, stated in _chunks(file, size, "big"):
        if not tag:
            return Layout()
        if tag == b"SSND":
            if (stated == 0 or _is_placeholder(stated)) and size < 2**32:
                total, sound = struct.pack(">I", size - 8), struct.pack(">I", size - body)
                return Layout(patches={4: total, body - 4: sound})
            _require(name, stated, size - body)
            return Layout()
    raise truncated(name, "it ends inside its header")


def _caf(file: IO[bytes], size: int, name: str) -> Layout:
    offset = 8
    while True:
        tag, stated = struct.unpack(">4sq", _read(file, offset, 12))
        offset += 12
        _require(name, stated, size - offset)  # A piped recording states -1.
        if tag == b"data" or stated < 0:
            return Layout()
        offset += stated


def _sphere(file: IO[bytes], size: int, name: str) -> Layout:
    header = _read(file, 0, 1024)
    if len(header) < 1024:
        raise truncated(name, "it ends inside its header")
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d+) (\d+)\s", header))
    if b"embedded-" not in header and header[8:16].strip().isdigit():  # Else it is compressed.
        stated = int(fields.get(b"sample_count", 0)) * int(fields.get(b"sample_n_bytes", 1))
        _require(name, stated * int(fields.get(b"channel_count", 1)), size - int(header[8:16]))
    return Layout()


def _ogg(file: IO[bytes], size: int, name: str) -> Layout:
    """The last page must be whole. It need not be flagged as last: live recorders omit that."""
    tail = _read(file, max(0, size - 2 * _OGG_LONGEST_PAGE), 2 * _OGG_LONGEST_PAGE)
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return Layout()
    header = tail[page : page + 27].ljust(27, b"\xff")
    lacing = tail[page + 27 : page + 27 + header[26]]
    if page + 27 + header[26] + sum(lacing) > len(tail):
        raise truncated(name, "its last Ogg page is incomplete")
    if header[14:18] != _read(file, 14, 4):  # The serial numbers of the last and first pages.
        return Layout(caveat="holds several Ogg streams, and only the first is read")
    if not header[5] & 0x04:
        return Layout(caveat="has no end-of-stream mark, so its end may be missing")
    return Layout()


def _mp3(file: IO[bytes], size: int, name: str) -> Layout:
    start = mpeg.skip_tags(file)
    if start >= size:
        raise truncated(name, "it ends inside its ID3 tag")
    first = mpeg.find_stream(file, start, search=start > 0 or name.lower().endswith(".mp3"))
    if first is None:
        # libsndfile would take headerless samples that start like a frame for MPEG audio.
        if re.match(rb"\xff[\xe2\xe3\xe6\xe7\xf2\xf3\xf6\xf7\xfa\xfb\xfe\xff]", _read(file, 0, 2)):
            raise not_audio(name)
        return Layout()
    stated = mpeg.stated_size(file, first)
    if stated is None:
        # libsndfile guesses the length from the first frame's size, and stops there.
        # Padding makes its guess long enough, and the count says where to stop.
        count, is_cut = mpeg.count_frames(file, first, size)
        padded = max(size - first.offset, (count + 2) * (first.size + 1))
        caveat = "ends inside an MP3 frame, so it is probably truncated" * is_cut
        return Layout(first.offset, padded, frames=count * first.samples, caveat=caveat)
    _require(name, stated - first.size, size - first.offset)
    rest = mpeg.find_stream(file, mpeg.skip_tags(file, first.offset + stated), search=True)
    joined = stated > 0 and rest is not None and size - rest.offset > 4 * mpeg.LONGEST_FRAME
    return Layout(start=first.offset if first.offset != start else 0, caveat=_JOINED * joined)
