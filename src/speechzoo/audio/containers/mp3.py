"""MP3, whose length is in a Xing header or must be counted."""

import re
from typing import IO

from speechzoo.audio import mpeg
from speechzoo.audio.containers.sizes import (
    read_at,
    refuse_another,
    require_bytes,
)
from speechzoo.audio.refusals import (
    joined,
    not_audio,
    truncated,
    unusable,
)
from speechzoo.audio.view import Repair


def inspect_mp3(file: IO[bytes], size: int, name: str) -> Repair:
    start = mpeg.skip_tags(file)
    if start >= size:
        raise truncated(name, "it ends inside its ID3 tag")
    first = mpeg.find_stream(file, start, search=start > 0 or name.lower().endswith(".mp3"))
    if first is None:
        # libsndfile would take headerless samples that start like a frame for MPEG audio.
        if re.match(
            rb"\xff[\xe2\xe3\xe6\xe7\xf2\xf3\xf6\xf7\xfa\xfb\xfe\xff]", read_at(file, 0, 2)
        ):
            raise not_audio(name)
        return Repair()
    stated = mpeg.stated_size(file, first)
    if stated is None:
        return _counted_mp3(file, size, name, first)
    require_bytes(name, stated - first.size, size - first.offset)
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
    refuse_another(file, name, end)
    rest = mpeg.find_stream(file, mpeg.skip_tags(file, end), search=True)
    return rest is not None and size - rest.offset > 4 * rest.size
