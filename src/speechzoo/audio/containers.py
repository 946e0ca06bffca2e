"""Checks of a container's header against the file's real size, before any decoding.

libsndfile reads whatever is left of a truncated file without a word, stops silently after the first
of two joined files, and reads nothing from some recordings that were piped. FFmpeg is as silent
about a video that is cut short. `tests/audio/test_damage.py` shows each of these.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Literal

from speechzoo.audio import mpeg
from speechzoo.audio.signatures import HEADERLESS_ADVICE
from speechzoo.errors import AudioError

_Order = Literal["big", "little"]

_JOINED = "seems to be several recordings joined end to end, and only the first is read"
_JOINED_MEDIA = "seems to be several recordings joined end to end; perhaps only the first is read"
_CUT_SHORT = "is cut short, so its end is missing. Copy or download it again"
_SIGNATURE = re.compile(
    rb"RIF[FX]|RF64|riff|FORM....AIF|\.snd|caff|NIST_1A|fLaC|OggS|\x1aE\xdf\xa3", re.DOTALL
)
_MISCOUNTED_BYTES = 128
"""Writers count padding that they never write, or part of the header, as audio."""
_TRAILING_BYTES = 4096
"""This much after the audio is padding or a tag."""
_OGG_LONGEST_PAGE = 65_307
_OGG_FIRST_PAGE = b"OggS\0\x02" + bytes(8)
_FLAC_STARTS = (b"fLaC\0\0\0\x22", b"fLaC\x80\0\0\x22")


@dataclass(frozen=True)
class Repair:
    """How to present a file to its decoder. By default, as it is."""

    start: int = 0
    size: int | None = None
    patches: dict[int, bytes] = field(default_factory=dict)
    frames: int | None = None
    """The true length, where libsndfile would only estimate it."""
    caveat: str = ""
    """Something the user should hear about the file, as the end of a sentence."""
    index: mpeg.FrameIndex | None = None
    """For seeking in an MP3."""


def truncated(name: str, detail: str) -> AudioError:
    """The error for a file that ends too soon."""
    return AudioError(f"{name} is truncated or damaged: {detail}. Copy or download it again.")


def not_audio(name: str) -> AudioError:
    """The error for content that no decoder knows."""
    return AudioError(
        f"{name} is not audio in a known format. Use WAV, AIFF, SPHERE, FLAC, Ogg, Opus, MP3 or "
        f"M4A; {HEADERLESS_ADVICE}."
    )


def inspect(file: IO[bytes], size: int, name: str) -> Repair:
    """Refuse a truncated file, and say how to read one whose header needs repair."""
    head = _read(file, 0, 12)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:] == b"WAVE":
            return _wave(file, size, name, "big" if head[:4] == b"RIFX" else "little")
        if head[:4] == b"FORM" and head[8:] in (b"AIFF", b"AIFC"):
            return _aiff(file, size, name)
        if head[:4] == b".snd":
            offset, stated = struct.unpack(">II", head[4:])
            return Repair() if _is_placeholder(stated) else _span(file, size, name, offset, stated)
        if head.startswith(b"riff.\x91\xcf\x11"):  # Wave64
            (stated,) = struct.unpack("<Q", _read(file, 16, 8))
            return _span(file, size, name, 0, stated) if 0 < stated < 2**62 else Repair()
        if head.startswith(b"caff"):
            return _caf(file, size, name)
    except struct.error:
        raise truncated(name, "it ends inside its header") from None
    if head.startswith(b"NIST_1A"):
        return _sphere(file, size, name)
    if head.startswith(b"OggS"):
        return _ogg(file, size, name)
    if _read(file, mpeg.skip_tags(file), 4) == b"fLaC":
        return Repair(caveat=_JOINED if _count(file, *_FLAC_STARTS) > 1 else "")
    if head[4:8] == b"ftyp":
        return _mp4(file, size)
    if head.startswith(b"\x1aE\xdf\xa3"):
        return _matroska(file, size)
    if head[:4] == b"RIFF" and head[8:] == b"AVI ":
        stated = int.from_bytes(head[4:8], "little")
        return Repair(caveat=_CUT_SHORT if size < stated and not _is_placeholder(stated) else "")
    return _mp3(file, size, name)


def _read(file: IO[bytes], offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _count(file: IO[bytes], *signatures: bytes) -> int:
    """How often signatures of one length occur, in a format that does not state its size."""
    file.seek(0)
    count, overlap = 0, b""
    while block := file.read(1 << 20):
        block = overlap + block
        count += sum(map(block.count, signatures))
        overlap = block[1 - len(signatures[0]) :]
    return count


def _require(name: str, stated: int, present: int) -> None:
    if stated - present > max(1, min(_MISCOUNTED_BYTES, present // 10)):
        raise truncated(
            name, f"its header promises {stated:,} bytes of audio, but {max(present, 0):,} follow"
        )


def _span(file: IO[bytes], size: int, name: str, offset: int, stated: int) -> Repair:
    """Check a file that should end `stated` bytes after `offset`."""
    _require(name, stated, size - offset)
    return Repair(caveat=_leftover(file, size, offset + stated))


def _leftover(file: IO[bytes], size: int, end: int) -> str:
    """What to say about the bytes that follow the recording's stated end."""
    following = _read(file, end, 16) if end < size else b""
    if _SIGNATURE.match(following):
        return _JOINED
    if size - end > _TRAILING_BYTES and not following.startswith(b"ID3"):
        return f"has {size - end:,} bytes past its stated length, left unread"
    return ""


def _is_placeholder(stated: int) -> bool:
    """Whether this is what a program writes into a pipe, where it cannot know the length.

    ffmpeg writes 2**32 - 1; SoX, arecord, LAME and eSpeak write values at or just under 2**31.
    """
    return stated >= 0xFFFF_0000 or 0x7EFF_0000 <= stated <= 0x8000_0100


def _seems_made_up(stated: int) -> bool:
    """Whether this is a size as streaming servers invent it: huge, or large and round."""
    round_sizes = (2 ** stated.bit_length(), 2 ** (stated.bit_length() - 1), round(stated, -7))
    is_round = any(abs(stated - each) <= _MISCOUNTED_BYTES for each in round_sizes)
    return stated >= 500_000_000 or (stated >= 9_000_000 and is_round)


def _chunks(
    file: IO[bytes], size: int, order: _Order, offset: int = 12
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the tag, offset of the body and stated size of each RIFF or IFF chunk."""
    while offset + 8 <= size:
        header = _read(file, offset, 8)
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


def _wave(file: IO[bytes], size: int, name: str, order: _Order) -> Repair:
    long_size_at = None
    for tag, body, stated in _chunks(file, size, order):
        if not tag:
            return Repair()  # Odd padding: libsndfile knows more ways round it.
        if tag == b"ds64":
            long_size_at = body + 8
        if tag == b"data" and long_size_at is None:
            return _wave_data(file, size, name, order, body, stated)
        if tag == b"data" and long_size_at is not None:
            (stated,) = struct.unpack("<Q", _read(file, long_size_at, 8))
            if stated == 0 or stated >= 2**62:
                sizes = struct.pack("<QQ", size - 8, size - body)
                return Repair(patches={long_size_at - 8: sizes})
            _require(name, stated, size - body)
            end = _skip_metadata(file, size, order, body + stated + stated % 2)
            return Repair(caveat=_leftover(file, size, end))
    raise truncated(name, "it ends inside its header")


def _wave_data(
    file: IO[bytes], size: int, name: str, order: _Order, body: int, stated: int
) -> Repair:
    present = size - body

    def to_the_end(caveat: str = "") -> Repair:
        if size >= 2**32:
            raise AudioError(
                f"{name} states no true length and is beyond the 4 GB that WAV can describe. "
                "Convert it to RF64 or FLAC."
            )
        sizes = {4: (size - 8).to_bytes(4, order), body - 4: present.to_bytes(4, order)}
        return Repair(patches=sizes, caveat=caveat)

    data_end = body + stated + stated % 2
    end = _skip_metadata(file, size, order, data_end)
    is_bare = end == data_end
    if _is_placeholder(stated) or (stated == 0 and is_bare):
        return to_the_end()
    mismatch = f"states {stated:,} bytes of audio but holds {present:,}, all of which are read"
    if stated > size and _seems_made_up(stated):
        return to_the_end(f"{mismatch}. Unless it was streamed, it is cut short")
    if stated not in (size, size - 8):  # Some recorders count the header as audio.
        _require(name, stated, present)
    leftover = _leftover(file, size, end)
    if is_bare and leftover not in ("", _JOINED) and present >= 2 * stated:
        is_padding = not any(_read(file, (end + size) // 2, _TRAILING_BYTES))
        if not is_padding:  # A stream's header may describe only its first piece.
            return to_the_end(mismatch)
    return Repair(caveat=leftover)


def _aiff(file: IO[bytes], size: int, name: str) -> Repair:
    for tag, body, stated in _chunks(file, size, "big"):
        if not tag:
            return Repair()
        if tag == b"SSND":
            if (stated == 0 or _is_placeholder(stated)) and size < 2**32:
                total, sound = struct.pack(">I", size - 8), struct.pack(">I", size - body)
                return Repair(patches={4: total, body - 4: sound})
            _require(name, stated, size - body)
            end = _skip_metadata(file, size, "big", body + stated + stated % 2)
            caveat = _leftover(file, size, end)
            return Repair(size=end if caveat == _JOINED else None, caveat=caveat)
    raise truncated(name, "it ends inside its header")


def _caf(file: IO[bytes], size: int, name: str) -> Repair:
    offset = 8
    while True:
        tag, stated = struct.unpack(">4sq", _read(file, offset, 12))
        offset += 12 + stated
        _require(name, stated, size - offset + stated)
        if stated < 0:  # A piped recording states -1.
            return Repair()
        if tag == b"data":
            return Repair(caveat=_JOINED if _count(file, b"caff\0\1\0\0desc") > 1 else "")


def _sphere(file: IO[bytes], size: int, name: str) -> Repair:
    header = _read(file, 0, 1024)
    if len(header) < 1024:
        raise truncated(name, "it ends inside its header")
    fields = {key: int(n) for key, n in re.findall(rb"(\w+) -(?:i|s\d+) (\d+)\s", header)}
    is_compressed = b"embedded-" in header
    if is_compressed or not header[8:16].strip().isdigit() or not fields.get(b"sample_count"):
        return Repair()
    frame_bytes = fields.get(b"sample_n_bytes", 1) * fields.get(b"channel_count", 1)
    return _span(file, size, name, int(header[8:16]), fields[b"sample_count"] * frame_bytes)


def _ogg(file: IO[bytes], size: int, name: str) -> Repair:
    """The last page must be whole. It need not be flagged as last: live recorders omit that."""
    tail = _read(file, max(0, size - 2 * _OGG_LONGEST_PAGE), 2 * _OGG_LONGEST_PAGE)
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return Repair()
    header = tail[page : page + 27].ljust(27, b"\xff")
    lacing = tail[page + 27 : page + 27 + header[26]]
    if page + 27 + header[26] + sum(lacing) > len(tail):
        raise truncated(name, "its last Ogg page is incomplete")
    if _count(file, _OGG_FIRST_PAGE) > 1:
        return Repair(caveat="holds several Ogg streams, and only the first is read")
    if not header[5] & 0x04:
        return Repair(caveat="has no end-of-stream mark, so its end may be missing")
    return Repair()


def _mp4(file: IO[bytes], size: int) -> Repair:
    """Walk the boxes at the top level, which together fill the file."""
    offset = 0
    while offset + 16 <= size:
        length, tag, long_length = struct.unpack(">I4sQ", _read(file, offset, 16))
        if tag == b"ftyp" and offset:
            return Repair(caveat=_JOINED_MEDIA)
        length = long_length if length == 1 else length
        if length < 8:  # Zero means to the end of the file.
            break
        offset += length
        if offset > size and tag in (b"mdat", b"moof"):
            return Repair(caveat=_CUT_SHORT)
    return Repair()


def _matroska(file: IO[bytes], size: int) -> Repair:
    """The file is a header and a segment, each with an ID and a size of 1 to 8 bytes."""
    offset = 0
    for _ in range(2):
        field = _read(file, offset + 4, 8).ljust(8, b"\0")
        width = min(8, 9 - field[0].bit_length())
        unknown = 2 ** (7 * width) - 1
        length = int.from_bytes(field[:width], "big") & unknown
        if length in (0, unknown):  # A live recording.
            return Repair()
        offset += 4 + width + length
    if offset > size:
        return Repair(caveat=_CUT_SHORT)
    return Repair(caveat=_JOINED_MEDIA if _leftover(file, size, offset) == _JOINED else "")


def _mp3(file: IO[bytes], size: int, name: str) -> Repair:
    start = mpeg.skip_tags(file)
    if start >= size:
        raise truncated(name, "it ends inside its ID3 tag")
    first = mpeg.find_stream(file, start, search=start > 0 or name.lower().endswith(".mp3"))
    if first is None:
        # libsndfile would take headerless samples that start like a frame for MPEG audio.
        if re.match(rb"\xff[\xe2\xe3\xe6\xe7\xf2\xf3\xf6\xf7\xfa\xfb\xfe\xff]", _read(file, 0, 2)):
            raise not_audio(name)
        return Repair()
    stated = mpeg.stated_size(file, first)
    index = mpeg.FrameIndex(first, size, stated)
    if stated is None:
        # libsndfile guesses the length from the first frame's size, and stops there.
        # Padding makes its guess long enough, and the count says where to stop.
        count, is_cut = mpeg.count_frames(file, first, size)
        padded = max(size - first.offset, (count + 2) * (first.size + 1))
        caveat = "ends inside an MP3 frame, so it is probably truncated" if is_cut else ""
        return Repair(
            first.offset, padded, frames=count * first.samples, caveat=caveat, index=index
        )
    _require(name, stated - first.size, size - first.offset)
    rest = mpeg.find_stream(file, mpeg.skip_tags(file, first.offset + stated), search=True)
    is_joined = stated > 0 and rest is not None and size - rest.offset > 4 * rest.size
    caveat = _JOINED if is_joined else ""
    return Repair(first.offset if first.offset != start else 0, caveat=caveat, index=index)
