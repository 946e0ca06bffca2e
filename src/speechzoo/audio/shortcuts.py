"""Seeking far into an MP3, which has no index: its decoder would step over every frame before.

So the decoder is shown the stream's first frames, and then those from just before the goal.
"""

import io
from typing import IO

from speechzoo.audio import mpeg
from speechzoo.audio.view import Repair

_FRAMES_PER_MARK = 64
_LONGEST_FRAME_BYTES = 1441


def mp3_shortcut(file: IO[bytes], repair: Repair, sample: int) -> tuple[Repair, int]:
    """How to present the file for a seek to `sample`, and how many samples that leaves out."""
    file.seek(0, io.SEEK_END)  # A decoder may have moved the offset under Python's buffer.
    first = mpeg.frame_at(file, repair.start or mpeg.skip_tags(file))
    if first is None:
        return repair, 0
    # The first run stays, so that the decoder starts as ever. And it backs up a few frames.
    wanted = sample // (first.samples * _FRAMES_PER_MARK) - 1
    mark = _nearest_mark(file, first, repair.marks, wanted)
    if mark < 2:
        return repair, 0
    start = first.offset + repair.marks[mark] - repair.marks[1]
    # Padding for a counted length stays as long, since the decoder guesses a length from it.
    size = repair.size or file.seek(0, io.SEEK_END) - start
    file.seek(first.offset)
    head = file.read(repair.marks[1] - first.offset)
    patches = {start: head} | _stating(size, file, first, start)
    return Repair(start, size, patches), (mark - 1) * _FRAMES_PER_MARK * first.samples


def _stating(size: int, file: IO[bytes], first: mpeg.Frame, start: int) -> dict[int, bytes]:
    """The patch that gives a Xing header at `start` this size, lest the decoder complain."""
    if not mpeg.stated_size(file, first):
        return {}
    file.seek(first.offset + first.payload + 7)
    has_frames = file.read(1)[0] & 1
    return {start + first.payload + (12 if has_frames else 8): (size % 2**32).to_bytes(4, "big")}


def _nearest_mark(file: IO[bytes], first: mpeg.Frame, marks: dict[int, int], wanted: int) -> int:
    """Add marks up to the wanted one, as far as the frames follow each other without a break."""
    marks.setdefault(0, first.offset)
    sizes: dict[bytes, int] = {}  # by header
    for mark in range(len(marks) - 1, wanted):
        file.seek(marks[mark])
        data, at = file.read(_FRAMES_PER_MARK * _LONGEST_FRAME_BYTES), 0
        for _ in range(_FRAMES_PER_MARK):
            if (header := data[at : at + 4]) not in sizes:
                frame = mpeg.frame_at(file, marks[mark] + at)
                if frame is None or not frame.is_like(first):
                    return mark
                sizes[header] = frame.size
            at += sizes[header]
        marks[mark + 1] = marks[mark] + at
    return wanted
