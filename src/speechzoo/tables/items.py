"""One piece of a run's work: a file, a stretch of one, or a recording inside a dataset's file."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speechzoo.audio.sources import AudioSource, Excerpt
from speechzoo.messages import Message

Row = dict[str, Any]
"""Cells by the name of their column: text, or any JSON value."""


class Numeral(str):
    """A number from a text table, as it was spelled. JSON output writes it as a number."""

    __slots__ = ()


@dataclass(frozen=True)
class Item:
    """What to process, and what to say about it in its row."""

    path: str
    """As it is shown, from the current folder: `a.wav`, `shard.tar/a.flac` or `train.parquet/7`."""
    cells: Row = field(default_factory=dict)
    """Its list's other columns, which pass through to the results."""
    error: Message | None = None
    """Why it cannot be processed, if that is known already."""
    id: str | None = None
    """The dataset's name for it, which is among the cells too."""
    start: float | None = None
    end: float | None = None
    channels: tuple[int, ...] | None = None
    embedded: AudioSource | None = None
    """How to get at it, if it is inside a shard or a parquet file."""
    track: int | None = None
    relative: str | None = None
    """Its path below the folder that was named, or below the one where its list's paths start.

    None for a file that was named outright, and throughout a list whose paths leave that folder.
    """
    line: int | None = field(default=None, compare=False)
    """Where it stands in its list."""
    working_folder: str = field(default_factory=os.getcwd, compare=False, repr=False)
    """Where `path` starts, since a worker may have another current folder."""

    @property
    def source(self) -> str | AudioSource:
        """The whole recording, in a form that means the same in another current folder."""
        if self.embedded is not None:
            return self.embedded
        if self.path in ("", "-"):
            return self.path
        return os.path.join(self.working_folder, self.path)  # noqa: PTH118

    @property
    def audio(self) -> Excerpt:
        """What to give a task. It can be pickled."""
        name = None if self.path == "-" else self.path
        return Excerpt(self.source, self.start, self.end, self.channels, self.track, name)

    @property
    def file(self) -> Path | None:
        """The absolute path of the file that holds it. None for a pipe, or if it names none."""
        source = self.source
        if not isinstance(source, str):
            return Path(source.container)
        return None if not source or is_stream(source) else Path(source)

    @property
    def source_name(self) -> str:
        """What an error calls it, if the reader was given `source`. It ends with `path`."""
        source = self.source
        return source if isinstance(source, str) else source.name

    @property
    def part(self) -> str:
        """Tells apart the items of one path, as in `1.5-4.0`. Empty for a whole recording."""
        if self.start is None and self.end is None and self.channels is None:
            return ""
        channels = "".join(f"_c{channel}" for channel in self.channels or ())
        return f"{self.start or 0.0}-{self.end or 'end'}{channels}"

    def stamp(self) -> str:
        """Changes when the audio's file does: its size and time. Empty if there is no such file."""
        source = self.source
        file = source if isinstance(source, str) else source.container
        try:
            status = os.stat(file)  # noqa: PTH116 (a Path would treble the cost)
        except (OSError, ValueError):
            return ""
        is_file = stat.S_ISREG(status.st_mode) and not is_stream(file)
        return f"{status.st_size}:{status.st_mtime_ns}" if is_file else ""


def is_stream(path: str) -> bool:
    """Whether this names a pipe, which can be read once and only by this process."""
    return path == "-" or path.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
