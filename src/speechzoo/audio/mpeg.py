"""Just enough of MP3's framing to find where a stream starts and how long it is."""

import re
from typing import IO, NamedTuple

_SEARCH_BYTES = 1 << 16
_CONTAINERS = re.compile(rb"....ftyp|RIFF|fLaC|FLV|\x1aE\xdf\xa3|0&\xb2u|\0\0\x01\xba", re.DOTALL)
_KILOBITS_MPEG1 = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_KILOBITS_MPEG2 = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # MPEG 1, 2 and 2.5, by the header's version bits.


class Frame(NamedTuple):
    """One Layer III frame."""

    offset: int
    size: int
    samples: int
    sample_rate: int
    payload: int
    """Where the data after the header and side information starts, from `offset`."""

    def is_like(self, other: "Frame") -> bool:
        """Whether they have the same rate and channels."""
        return (self.sample_rate, self.payload) == (other.sample_rate, other.payload)


def frame_at(file: IO[bytes], offset: int) -> Frame | None:
    """The frame that starts at `offset`, if one does."""
    file.seek(offset)
    header = file.read(4)
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return None
    version, bitrate, rate = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 2 & 3
    if version == 1 or bitrate in (0, 15) or rate == 3:
        return None
    mpeg1, mono = version == 3, header[3] >> 6 == 3
    sample_rate = (44_100, 48_000, 32_000)[rate] // _RATE_DIVISORS[version]
    samples = 1152 if mpeg1 else 576
    kilobits = (_KILOBITS_MPEG1 if mpeg1 else _KILOBITS_MPEG2)[bitrate - 1]
    size = samples * kilobits * 125 // sample_rate + (header[2] >> 1 & 1)
    side_information = (17 if mono else 32) if mpeg1 else (9 if mono else 17)
    return Frame(offset, size, samples, sample_rate, 4 + side_information)


def skip_tags(file: IO[bytes], offset: int = 0) -> int:
    """The offset after any ID3v2 tags at `offset`."""
    while True:
        file.seek(offset)
        header = file.read(10)
        if len(header) < 10 or not header.startswith(b"ID3") or not 2 <= header[3] <= 4:
            return offset
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[:5:-1]))
        offset += 10 + size + (10 if header[5] & 0x10 else 0)


def find_stream(file: IO[bytes], start: int, *, search: bool) -> Frame | None:
    """The first frame of a stream at `start` or, with `search`, soon after it."""
    first = frame_at(file, start)
    if first is not None and (_leads_run(file, first) or stated_size(file, first) is not None):
        return first
    file.seek(start)
    data = file.read(_SEARCH_BYTES) if search else b""
    if _CONTAINERS.match(data):
        return None
    for sync in re.finditer(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", data):
        first = frame_at(file, start + sync.start())
        if first is not None and _leads_run(file, first):
            return first
    return None


def _leads_run(file: IO[bytes], first: Frame) -> bool:
    """Whether more frames follow back to back, which chance bytes do not manage."""
    frame = first
    for _ in range(3):
        following = frame_at(file, frame.offset + frame.size)
        if following is None or following.sample_rate != first.sample_rate:
            return False
        frame = following
    return True


def stated_size(file: IO[bytes], first: Frame) -> int | None:
    """The stream's bytes by its Xing header: 0 if that omits them, None if there is no header."""
    file.seek(first.offset + first.payload)
    tag = file.read(16)
    if len(tag) < 16 or tag[:4] not in (b"Xing", b"Info"):
        return None
    has_frames, has_bytes = tag[7] & 1, tag[7] & 2
    return int.from_bytes(tag[12:16] if has_frames else tag[8:12], "big") if has_bytes else 0


def count_frames(file: IO[bytes], first: Frame) -> tuple[int, int]:
    """Count the frames from `first` on, stepping over tags and noise, and say where they end.

    The count stops at a frame of another rate or other channels.
    """
    count, end = 0, first.offset
    frame: Frame | None = first
    while frame and frame.is_like(first):
        count, end = count + 1, frame.offset + frame.size
        frame = frame_at(file, end) or find_stream(file, skip_tags(file, end), search=True)
    return count, end
