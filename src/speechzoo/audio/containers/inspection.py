"""Which check a file gets, by its first bytes. The formats with the simplest headers are here."""

import re
import struct
from typing import IO

from speechzoo.audio import mpeg
from speechzoo.audio.containers.mp3 import inspect_mp3
from speechzoo.audio.containers.multiplexed import check_matroska, check_mp4, inspect_ogg
from speechzoo.audio.containers.riff import check_avi, inspect_aiff, inspect_wave
from speechzoo.audio.containers.sizes import (
    check_span,
    count_signatures,
    is_placeholder,
    read_at,
    require_bytes,
)
from speechzoo.audio.refusals import (
    cut_in_header,
    joined,
)
from speechzoo.audio.view import Repair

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


def inspect(file: IO[bytes], size: int, name: str) -> Repair:
    """Refuse a truncated or joined file, and say how to read one whose header needs repair."""
    head = read_at(file, 0, 12)
    beginnings = _BEGINNINGS.get(read_at(file, mpeg.skip_tags(file), 4), ())
    if beginnings and count_signatures(file, *beginnings) > 1:
        raise joined(name)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:] == b"WAVE":
            return inspect_wave(file, size, name, "big" if head[:4] == b"RIFX" else "little")
        if head[:4] == b"FORM" and head[8:] in (b"AIFF", b"AIFC"):
            return inspect_aiff(file, size, name)
        if head.startswith(b"OggS"):
            return inspect_ogg(file, size, name)
        if head[:4] == b".snd":
            offset, stated = struct.unpack(">II", head[4:])
            if not is_placeholder(stated):
                check_span(file, size, name, offset, stated)
        elif head.startswith(b"riff.\x91\xcf\x11"):  # Wave64
            (stated,) = struct.unpack("<Q", read_at(file, 16, 8))
            if 0 < stated < 2**62:
                check_span(file, size, name, 0, stated)
        elif head.startswith(b"caff"):
            _check_caf(file, size, name)
        elif head.startswith(b"NIST_1A"):
            _check_sphere(file, size, name)
        elif head[4:8] == b"ftyp":
            check_mp4(file, size, name)
        elif head.startswith(b"\x1aE\xdf\xa3"):
            check_matroska(file, size, name)
        elif head[:4] == b"RIFF" and head[8:] == b"AVI ":
            check_avi(file, size, name)
        elif not beginnings:
            return inspect_mp3(file, size, name)
    except struct.error:
        raise cut_in_header(name) from None
    return Repair()


def _check_caf(file: IO[bytes], size: int, name: str) -> None:
    offset = 8
    while True:
        tag, stated = struct.unpack(">4sq", read_at(file, offset, 12))
        offset += 12 + stated
        require_bytes(name, stated, size - offset + stated)
        if stated < 0 or tag == b"data":  # A piped recording states -1.
            return


def _check_sphere(file: IO[bytes], size: int, name: str) -> None:
    header = read_at(file, 0, 1024)
    if len(header) < 1024:
        raise cut_in_header(name)
    fields = {key: int(n) for key, n in re.findall(rb"(\w+) -(?:i|s\d+) (\d+)\s", header)}
    is_compressed = b"embedded-" in header
    if is_compressed or not header[8:16].strip().isdigit() or not fields.get(b"sample_count"):
        return
    frame_bytes = fields.get(b"sample_n_bytes", 1) * fields.get(b"channel_count", 1)
    check_span(file, size, name, int(header[8:16]), fields[b"sample_count"] * frame_bytes)
