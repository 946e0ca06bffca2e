"""Where audio is, as small values that can be pickled and opened by another process."""

import abc
import contextlib
from dataclasses import dataclass
from typing import IO, Literal, TypeAlias

Channel: TypeAlias = int | Literal["mix"] | None
"""One channel, from 0; their mean, whatever they hold; or by default, what they hold decides."""


@dataclass(frozen=True)
class AudioSource(abc.ABC):
    """An encoded recording inside another file, such as a tar shard or a parquet file."""

    container: str
    """The path of the file that holds it."""
    member: str
    """Its name or row in there."""
    size: int
    """Its bytes. For a parquet cell, the mean of its row group."""

    @property
    def name(self) -> str:
        return f"{self.container}/{self.member}"

    @abc.abstractmethod
    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """The recording's bytes, as a file that can seek.

        Raises:
            AudioError: They are missing, damaged or too many.
        """


@dataclass(frozen=True)
class Excerpt:
    """What an input stands for. It is accepted wherever audio is, and read by seeking."""

    source: str | AudioSource
    start: float | None = None
    end: float | None = None
    channels: tuple[int, ...] | None = None
    """The channels that belong to it; all by default."""
    track: int | None = None
    """The sound track of a video, from 0; its default track by default."""
    name: str | None = None
    """What messages call it; its source's name by default."""
