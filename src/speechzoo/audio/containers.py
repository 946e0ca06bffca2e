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
from speechzoo.audio.decoder import truncated, unusable
from speechzoo.audio.signatures import HEAD_BYTES, MEDIA, SOUND
from speechzoo.errors import AudioError

_Order = Literal["big", "little"]

_CUT_SHORT = "it is cut short"
_MISCOUNTED_BYTES = 128
"""Writers count padding that they never write, or part of the header, as audio."""
_TRAILING_BYTES = 4096
"""This much after the audio is padding or a tag."""
_OGG_LONGEST_PAGE = 65_307
_OGG_FIRST_PAGE = b"OggS\0\x02" + bytes(8)
_BEGINNINGS = {
    b"fLaC": (b"fLaC\0\0\0\x22", b"fLaC\x80\0\0\x22"),
    b"caff": (b"caff\0\1\0\0desc",),
    b"0&\xb2u": (b"0&\xb2u\x8ef\xcf\x11",),  # WMA
    b"#!AM": (b"#!AMR\n", b"#!AMR-"),
    b".snd": (b".snd\0\0\0",),
    b"FORM": (b"AIFFCOMM", b"AIFCFVER"),
    b"FLV\1": (b"FLV\1\4\0\0\0\x09", b"FLV\1\5\0\0\0\x09"),
    b"TTA1": (b"TTA1\1\0",),
}
"""By a file's first bytes: what it holds once for each recording, if no size gives its end."""


@dataclass
class Repair:
    """How to present a file to its decoder. By default, as it is."""

    start: int = 0
    size: int | None = None
    patches: dict[int, bytes] = field(default_factory=dict)
    frames: int | None = None
    """The true length, where libsndfile would only estimate it."""
    caveat: str = ""
    """Something the user should hear about the file, as the end of a sentence."""
    has_tracks: bool = False
    """Whether it is an Ogg file of several streams side by side, as a video is."""
    restarts: bool | None = None
    """Whether its timestamps start again, once a decoder has had to find out."""


def joined(name: str) -> AudioError:
    return unusable(
        name,
        "is several recordings joined end to end. Use its parts, or join them with an audio "
        "editor or ffmpeg's concat filter.",
    )


def not_audio(name: str) -> AudioError:
    return AudioError(
        "{path} is not audio in a known format. Use WAV, AIFF, SPHERE, FLAC, Ogg, Opus, MP3 or "
        "M4A. Samples with no header need a WAV header, or `sample_rate` where raw PCM is taken.",
        path=name,
    )


def inspect(file: IO[bytes], size: int, name: str) -> Repair:
    """Refuse a truncated or joined file, and say how to read one whose header needs repair."""
    head = _read(file, 0, 12)
    beginnings = _BEGINNINGS.get(_read(file, mpeg.skip_tags(file), 4), ())
    if beginnings and _count(file, *beginnings) > 1:
        raise joined(name)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:] == b"WAVE":
            return _wave(file, size, name, "big" if head[:4] == b"RIFX" else "little")
        if head[:4] == b"FORM" and head[8:] in (b"AIFF", b"AIFC"):
            return _aiff(file, size, name)
        if head.startswith(b"OggS"):
            return _ogg(file, size, name)
        if head[:4] == b".snd":
            offset, stated = struct.unpack(">II", head[4:])
            if not _is_placeholder(stated):
                _check_span(file, size, name, offset, stated)
        elif head.startswith(b"riff.\x91\xcf\x11"):  # Wave64
            (stated,) = struct.unpack("<Q", _read(file, 16, 8))
            if 0 < stated < 2**62:
                _check_span(file, size, name, 0, stated)
        elif head.startswith(b"caff"):
            _check_caf(file, size, name)
        elif head.startswith(b"NIST_1A"):
            _check_sphere(file, size, name)
        elif head[4:8] == b"ftyp":
            _check_mp4(file, size, name)
        elif head.startswith(b"\x1aE\xdf\xa3"):
            _check_matroska(file, size, name)
        elif head[:4] == b"RIFF" and head[8:] == b"AVI ":
            _check_avi(file, size, name)
        elif not beginnings:
            return _mp3(file, size, name)
    except struct.error:
        raise truncated(name, "it ends inside its header") from None
    return Repair()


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


def _check_span(file: IO[bytes], size: int, name: str, offset: int, stated: int) -> None:
    """Check a file that should end `stated` bytes after `offset`."""
    _require(name, stated, size - offset)
    if _goes_on(file, size, name, offset + stated):
        raise _unaccounted(name, size - offset - stated)


def _goes_on(file: IO[bytes], size: int, name: str, end: int) -> bool:
    """Whether more than tags or padding follows a recording's stated end."""
    _refuse_another(file, name, end)
    end = mpeg.skip_tags(file, end)
    if size - end <= _TRAILING_BYTES or _read(file, end, 8) == b"APETAGEX":
        return False
    return any(_read(file, (end + size) // 2, _TRAILING_BYTES))


def _refuse_another(file: IO[bytes], name: str, end: int) -> None:
    following = _read(file, mpeg.skip_tags(file, end), HEAD_BYTES)
    has_short_mark = following.startswith((b"\xff", b"\x0b"))  # MP3, AAC and AC-3; or just samples.
    if not has_short_mark and (SOUND.match(following) or MEDIA.match(following)):
        raise joined(name)


def _unaccounted(name: str, count: int) -> AudioError:
    return unusable(
        name,
        f"has {count:,} bytes past its stated length, which may be more of the recording. "
        "Save it again with an audio editor.",
    )


def _is_placeholder(stated: int) -> bool:
    """Whether this is what a program writes into a pipe, where it cannot know the length.

    ffmpeg writes 2**32 - 1; SoX, arecord, LAME and eSpeak write values at or just under 2**31.
    """
    return stated >= 0xFFFF_0000 or 0x7EFF_0000 <= stated <= 0x8000_0100


def _seems_made_up(stated: int) -> bool:
    """Whether this is a size as streaming servers invent it: large and round."""
    round_sizes = (2 ** stated.bit_length(), 2 ** (stated.bit_length() - 1), round(stated, -7))
    is_round = any(abs(stated - each) <= _MISCOUNTED_BYTES for each in round_sizes)
    return stated >= 9_000_000 and is_round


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


def _check_end(file: IO[bytes], size: int, name: str, order: _Order, end: int) -> None:
    """Chunks of metadata after the audio show that its stated end is true."""
    after_metadata = _skip_metadata(file, size, order, end)
    if _goes_on(file, size, name, after_metadata) and after_metadata == end:
        raise _unaccounted(name, size - end)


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
            _check_end(file, size, name, order, body + stated + stated % 2)
            return Repair()
    raise truncated(name, "it ends inside its header")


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
        if _count(file, b"WAVEfmt ") > 1:
            raise joined(name)
        sizes = {4: (size - 8).to_bytes(4, order), body - 4: present.to_bytes(4, order)}
        return Repair(patches=sizes, caveat=caveat)

    data_end = body + stated + stated % 2
    end = _skip_metadata(file, size, order, data_end)
    is_bare = end == data_end
    if _is_placeholder(stated) or (stated == 0 and is_bare):
        return to_the_end()
    mismatch = f"states {stated:,} bytes of audio but holds {present:,}, all of which are read"
    if stated > size and _seems_made_up(stated):
        return to_the_end(mismatch)
    if stated not in (size, size - 8):  # Some recorders count the header as audio.
        _require(name, stated, present)
    if is_bare and present >= 2 * stated and _goes_on(file, size, name, end):
        return to_the_end(mismatch)  # A stream's header may describe only its first piece.
    _check_end(file, size, name, order, data_end)
    return Repair()


def _aiff(file: IO[bytes], size: int, name: str) -> Repair:
    for tag, body, stated in _chunks(file, size, "big"):
        if not tag:
            return Repair()
        if tag == b"SSND":
            if (stated == 0 or _is_placeholder(stated)) and size < 2**32:
                total, sound = struct.pack(">I", size - 8), struct.pack(">I", size - body)
                return Repair(patches={4: total, body - 4: sound})
            _require(name, stated, size - body)
            _check_end(file, size, name, "big", body + stated + stated % 2)
            return Repair()
    raise truncated(name, "it ends inside its header")


def _check_caf(file: IO[bytes], size: int, name: str) -> None:
    offset = 8
    while True:
        tag, stated = struct.unpack(">4sq", _read(file, offset, 12))
        offset += 12 + stated
        _require(name, stated, size - offset + stated)
        if stated < 0 or tag == b"data":  # A piped recording states -1.
            return


def _check_sphere(file: IO[bytes], size: int, name: str) -> None:
    header = _read(file, 0, 1024)
    if len(header) < 1024:
        raise truncated(name, "it ends inside its header")
    fields = {key: int(n) for key, n in re.findall(rb"(\w+) -(?:i|s\d+) (\d+)\s", header)}
    is_compressed = b"embedded-" in header
    if is_compressed or not header[8:16].strip().isdigit() or not fields.get(b"sample_count"):
        return
    frame_bytes = fields.get(b"sample_n_bytes", 1) * fields.get(b"channel_count", 1)
    _check_span(file, size, name, int(header[8:16]), fields[b"sample_count"] * frame_bytes)


def _ogg(file: IO[bytes], size: int, name: str) -> Repair:
    """The last page must be whole. It need not be flagged as last: live recorders omit that."""
    tail = _read(file, max(0, size - 2 * _OGG_LONGEST_PAGE), 2 * _OGG_LONGEST_PAGE)
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return Repair()
    if page + _ogg_page_size(tail[page:]) > len(tail):
        raise truncated(name, "its last Ogg page is incomplete")
    streams = offset = 0  # Those that play together all begin before any goes on.
    while (first_page := _read(file, offset, 27 + 255)).startswith(_OGG_FIRST_PAGE):
        streams, offset = streams + 1, offset + _ogg_page_size(first_page)
    if _count(file, _OGG_FIRST_PAGE) > max(1, streams):
        raise joined(name)
    caveat = "" if tail[page + 5] & 0x04 else "has no end-of-stream mark, as if recorded live"
    return Repair(caveat=caveat, has_tracks=streams > 1)


def _ogg_page_size(page: bytes) -> int:
    segments = page[:27].ljust(27, b"\xff")[26]
    return 27 + segments + sum(page[27 : 27 + segments])


def _check_mp4(file: IO[bytes], size: int, name: str) -> None:
    """Walk the boxes at the top level, which together fill the file."""
    offset = 0
    while offset + 16 <= size:
        length, tag, long_length = struct.unpack(">I4sQ", _read(file, offset, 16))
        if tag == b"ftyp" and offset:
            raise joined(name)
        length = long_length if length == 1 else length
        if length < 8:  # Zero means to the end of the file.
            return
        offset += length
        if offset > size and tag in (b"mdat", b"moof"):
            raise truncated(name, _CUT_SHORT)


def _check_matroska(file: IO[bytes], size: int, name: str) -> None:
    """The file is a header and a segment, each with an ID and a size of 1 to 8 bytes."""
    offset = 0
    for _ in range(2):
        field = _read(file, offset + 4, 8).ljust(8, b"\0")
        width = min(8, 9 - field[0].bit_length())
        unknown = 2 ** (7 * width) - 1
        length = int.from_bytes(field[:width], "big") & unknown
        if length in (0, unknown):  # A live recording. Each header names its type of document.
            if _count(file, b"B\x82\x84webm", b"B\x82\x88matr") > 1:
                raise joined(name)
            return
        offset += 4 + width + length
    if offset > size:
        raise truncated(name, _CUT_SHORT)
    _refuse_another(file, name, offset)


def _check_avi(file: IO[bytes], size: int, name: str) -> None:
    """A long file goes on in further RIFF chunks, of the type AVIX."""
    for tag, body, stated in _chunks(file, size, "little", offset=0):
        if tag != b"RIFF" or _is_placeholder(stated):
            return
        if body > 8 and _read(file, body, 4) != b"AVIX":
            raise joined(name)
        if stated > size:
            raise truncated(name, _CUT_SHORT)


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
    if stated is None:
        return _counted_mp3(file, size, name, first)
    _require(name, stated - first.size, size - first.offset)
    end = first.offset + stated if stated else size
    if _has_mp3_after(file, size, name, end):  # libsndfile would stop where the header says.
        return _counted_mp3(
            file, size, name, mpeg.frame_at(file, first.offset + first.size) or first
        )
    return Repair(first.offset if first.offset != start else 0)


def _counted_mp3(file: IO[bytes], size: int, name: str, first: mpeg.Frame) -> Repair:
    """With no header, libsndfile guesses the length from the first frame's size, and stops there.

    Padding makes its guess long enough, and the count says where to stop.
    """
    count, end = mpeg.count_frames(file, first)
    if end > size:
        raise unusable(
            name,
            "is truncated: it ends inside an MP3 frame. Copy or download it again or, if it was "
            "captured from a stream, convert it to WAV.",
        )
    if _has_mp3_after(file, size, name, end):
        raise joined(name)
    padded = max(size - first.offset, (count + 2) * (first.size + 1))
    return Repair(first.offset, padded, frames=count * first.samples)


def _has_mp3_after(file: IO[bytes], size: int, name: str, end: int) -> bool:
    """Whether more frames follow. A recording in another format is refused."""
    _refuse_another(file, name, end)
    rest = mpeg.find_stream(file, mpeg.skip_tags(file, end), search=True)
    return rest is not None and size - rest.offset > 4 * rest.size
