"""M4A, WebM, video files and rare codecs, decoded by PyAV (the `media` extra)."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from speechzoo.audio.arrays import pcm_to_float
from speechzoo.audio.decoder import WARM_UP_SECONDS, Samples
from speechzoo.audio.refusals import joined, truncated, unusable
from speechzoo.audio.tracks import SoundTrack, kept_track
from speechzoo.audio.view import Repair
from speechzoo.errors import MissingExtraError, require

_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

# In seconds:
_JITTER = 0.1
"""A frame whose timestamp is this near the end of the last one follows it directly."""
_PRIMING = 0.025
"""A track that starts this soon after the picture starts with it."""
_LONGEST_OVERLAP = 0.5
_LONGEST_GAP = 3600


class MediaDecoder:
    """One sound track, on a player's clock: it is silent before it starts, and in its gaps.

    `after` is libsndfile's complaint, if it tried first.
    """

    def __init__(
        self, file: IO[bytes], repair: Repair, name: str, track: int | None, after: str = ""
    ) -> None:
        try:
            self._av = require("av", "media")
        except MissingExtraError as error:
            problem = f"is damaged ({after}) or needs" if after else "is in a format that needs"
            raise MissingExtraError(
                "{path} {problem} PyAV. {install}",
                path=name,
                problem=problem,
                install=error.message,
            ) from error
        self._file, self._repair, self._name, self._number = file, repair, name, track
        self._key = None if repair.file_state is None else (repair.file_state, track)
        with self._reporting_damage():
            self._track = kept_track(self._key, file) or SoundTrack(self._av, file, name, track)
        first = self._track.first
        if first is None:
            raise truncated(name, "its audio track holds no samples")
        # Broadcast streams may be spliced, and their timestamps then start again.
        self._may_restart = bool(self._track.formats & {"mpegts", "mpeg"})
        # The first frame knows better than the header, which gives HE-AAC half its rate.
        self.sample_rate: int = first.sample_rate
        self.channels: int = len(first.layout.channels)
        self.frames: int | None = None
        self._first = first
        self._lead = self._samples_before(first)

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        position = start
        with self._reporting_damage():
            for first, frame in self._placed(*self._seek(start)):
                for silent in range(position, first, size):
                    yield np.zeros((min(size, first - silent), self.channels), np.float32)
                if position < first + frame.samples:
                    yield _samples(frame, self.channels)[max(0, position - first) :]
                    position = first + frame.samples
        stated, decoded = self._stated_seconds(), position / self.sample_rate
        if position > start and decoded < 0.98 * stated - 0.25:
            raise truncated(
                self._name,
                f"it should last {stated:.2f} s, but only {decoded:.2f} s can be decoded",
            )

    def without_timestamps(self) -> Samples:
        """The track as FFmpeg's command gives it: with no silence for a late start or a gap."""
        with self._reporting_damage():
            self._track.container.close()
            self._track = SoundTrack(self._av, self._file, self._name, self._number, as_ffmpeg=True)
            return np.concatenate([_samples(each, self.channels) for each in self._frames()])

    def close(self) -> None:
        self._track.keep_or_close(self._key)
        del self._track  # It may be another reader's from now on.

    def _frames(self) -> Iterator[Any]:
        while (frame := self._track.next_frame()) is not None:
            yield frame

    def _from_the_start(self) -> Iterator[Any]:
        """A used track is rewound or opened anew, since a seek would give other samples."""
        if not (self._track.is_at_start or self._track.rewind()):
            used = self._track
            self._track = SoundTrack(self._av, self._file, self._name, self._number)
            used.keep_or_close(self._key)
        return self._frames()

    def _samples_before(self, first: Any) -> int:
        """How long the other streams have played when this one starts. Covers do not play."""
        container = self._track.container
        streams = container.streams
        playing = [each for each in streams if not each.disposition & each.disposition.attached_pic]
        if len(playing) == 1 or first.pts is None or container.start_time is None:
            return 0
        seconds = first.time - container.start_time / self._av.time_base
        self._check_jump(max(0, seconds), 0)
        return round(seconds * self.sample_rate) if seconds > _PRIMING else 0

    def _stamped(self, frame: Any) -> int:
        """The sample at which a frame's timestamp puts it."""
        ticks = frame.pts - self._first.pts
        return self._lead + round(float(ticks * self._track.stream.time_base * self.sample_rate))

    def _placed(self, frames: Iterator[Any], position: int) -> Iterator[tuple[int, Any]]:
        """Each frame, after the sample at which it is played. The first is due at `position`."""
        restarted = 0
        for frame in frames:
            if (frame.sample_rate, len(frame.layout.channels)) != (self.sample_rate, self.channels):
                time = position / self.sample_rate
                raise unusable(
                    self._name, f"changes its rate or channels at {time:.2f} s. Convert it to WAV."
                )
            is_stamped = frame.pts is not None and self._first.pts is not None
            jump = restarted + self._stamped(frame) - position if is_stamped else 0
            if self._may_restart and jump < -_LONGEST_OVERLAP * self.sample_rate:
                restarted -= jump
            elif abs(jump) > _JITTER * self.sample_rate:
                self._check_jump(jump / self.sample_rate, position)
                position += jump
            yield position, frame
            position += frame.samples

    def _check_jump(self, seconds: float, position: int) -> None:
        if seconds < -_LONGEST_OVERLAP:
            raise joined(self._name)
        if seconds > _LONGEST_GAP:
            raise unusable(
                self._name,
                f"has timestamps that jump by {seconds:,.0f} s at {position / self.sample_rate:.2f}"
                " s. Convert it to WAV, which closes the gap.",
            )

    def _seek(self, start: int) -> tuple[Iterator[Any], int]:
        """The frames from sample `start` or before it, and where the first of them is due."""
        seconds = (start - self._lead) / self.sample_rate - WARM_UP_SECONDS
        lands_in_mid_frame = "mpeg" in self._track.formats
        if seconds <= 0 or self._first.pts is None or lands_in_mid_frame:
            return self._from_the_start(), self._lead
        if self._may_restart and self._restarts():
            return self._from_the_start(), self._lead
        tick = self._track.stream.time_base
        self._track.seek(self._first.pts + int(seconds / tick))
        frames = self._frames()
        # Opus shortens the first frame after a seek, and WMA stamps only some.
        next(frames, None)
        frame = next((each for each in frames if each.pts is not None), None)
        if frame is None or self._stamped(frame) > start:
            return self._from_the_start(), self._lead  # A gap or the index has misled us.
        position = self._stamped(frame)
        # Matroska's times are in milliseconds. Where frames are of one size, they say the rest.
        second = self._lead + self._first.samples
        on_grid = second + round((position - second) / frame.samples) * frame.samples
        is_on_grid = abs(on_grid - position) <= 1.5 * tick * self.sample_rate
        return itertools.chain([frame], frames), on_grid if is_on_grid else position

    def _restarts(self) -> bool:
        """Whether the timestamps ever go back, so that a seek could land in the wrong part."""
        if self._repair.restarts is None:
            self._from_the_start()
            stamps = self._track.stamps()
            self._repair.restarts = any(a > b for a, b in itertools.pairwise(stamps))
        return self._repair.restarts

    def _stated_seconds(self) -> float:
        """The track's length where the container records it. Elsewhere FFmpeg only estimates."""
        container, stream, formats = self._track.container, self._track.stream, self._track.formats
        if formats & {"mov", "ape", "tta", "wv"} and stream.duration:
            return float(stream.duration * stream.time_base)
        if formats & {"matroska", "flv"} and len(container.streams) == 1:
            return float((container.duration or 0) / self._av.time_base - (self._first.time or 0))
        return 0.0

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._key = None  # A track that has failed is not kept.
            if isinstance(error, self._av.FFmpegError):
                raise truncated(self._name, error.strerror) from error
            raise


def _samples(frame: Any, channels: int) -> Samples:
    """One decoded frame as `[frames, channels]`."""
    dtype = _SAMPLE_TYPES[frame.format.packed.name]
    if frame.format.is_planar:
        planes = [np.frombuffer(plane, dtype, frame.samples) for plane in frame.planes]
        return pcm_to_float(np.stack(planes, axis=1))
    packed = np.frombuffer(frame.planes[0], dtype, frame.samples * channels)
    return pcm_to_float(packed.reshape(-1, channels).copy())
