"""Whether a file ends where its header says, in any format."""

from typing import IO

from speechzoo.audio import mpeg
from speechzoo.audio.refusals import joined, truncated, unusable
from speechzoo.audio.signatures import HEAD_BYTES, MEDIA, SOUND
from speechzoo.errors import AudioError

_MISCOUNTED_BYTES = 128
"""Writers count padding that they never write, or part of the header, as audio."""
_TRAILING_BYTES = 4096
"""This much after the audio is padding or a tag."""


def read_at(file: IO[bytes], offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def count_signatures(file: IO[bytes], *signatures: bytes) -> int:
    """How often signatures of one length occur, in a format that does not state its size."""
    file.seek(0)
    count, overlap = 0, b""
    while block := file.read(1 << 20):
        block = overlap + block
        count += sum(map(block.count, signatures))
        overlap = block[1 - len(signatures[0]) :]
    return count


def require_bytes(name: str, stated: int, present: int) -> None:
    if stated - present > max(1, min(_MISCOUNTED_BYTES, present // 10)):
        raise truncated(
            name, f"its header promises {stated:,} bytes of audio, but {max(present, 0):,} follow"
        )


def check_span(file: IO[bytes], size: int, name: str, offset: int, stated: int) -> None:
    """Check a file that should end `stated` bytes after `offset`."""
    require_bytes(name, stated, size - offset)
    if goes_on(file, size, name, offset + stated):
        raise unaccounted(name, size - offset - stated)


def goes_on(file: IO[bytes], size: int, name: str, end: int) -> bool:
    """Whether more than tags or padding follows a recording's stated end."""
    refuse_another(file, name, end)
    end = mpeg.skip_tags(file, end)
    if size - end <= _TRAILING_BYTES or read_at(file, end, 8) == b"APETAGEX":
        return False
    return any(read_at(file, (end + size) // 2, _TRAILING_BYTES))


def refuse_another(file: IO[bytes], name: str, end: int) -> None:
    following = read_at(file, mpeg.skip_tags(file, end), HEAD_BYTES)
    has_short_mark = following.startswith((b"\xff", b"\x0b"))  # MP3, AAC and AC-3; or just samples.
    if not has_short_mark and (SOUND.match(following) or MEDIA.match(following)):
        raise joined(name)


def unaccounted(name: str, count: int) -> AudioError:
    return unusable(
        name,
        f"has {count:,} bytes past its stated length, which may be more of the recording. "
        "Save it again with an audio editor.",
    )


def is_placeholder(stated: int) -> bool:
    """Whether this is what a program writes into a pipe, where it cannot know the length.

    ffmpeg writes 2**32 - 1; SoX, arecord, LAME and eSpeak write values at or just under 2**31.
    """
    return stated >= 0xFFFF_0000 or 0x7EFF_0000 <= stated <= 0x8000_0100


def seems_made_up(stated: int) -> bool:
    """Whether this is a size as streaming servers invent it: large and round."""
    round_sizes = (2 ** stated.bit_length(), 2 ** (stated.bit_length() - 1), round(stated, -7))
    is_round = any(abs(stated - each) <= _MISCOUNTED_BYTES for each in round_sizes)
    return stated >= 9_000_000 and is_round
