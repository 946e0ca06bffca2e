"""M4A, WebM, video files and rare codecs, decoded by PyAV (the `media` extra)."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from speechzoo.audio.arrays import pcm_to_float
from speechzoo.audio.containers import truncated
from speechzoo.audio.decoder import WARM_UP_SECONDS, Samples
from speechzoo.audio.view import RepairedView
from speechzoo.errors import AudioError, MissingExtraError, require

# Only self-contained formats: FFmpeg would follow a playlist to other files and to the network.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,avi,caf,eac3,flv,matroska,mov,mpeg,mpegts,nistsphere,ogg,shn,tta,"
    "wav,wv"
)
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class MediaDecoder:
    """The first audio track of a file. `after` is libsndfile's complaint, if it tried first."""

    def __init__(
        self,
        view: RepairedView,
        name: str,
        stack: contextlib.ExitStack,
        track: int | None,
        after: str,
    ) -> None:
        try:
            self._av = require("av", "media")
        except MissingExtraError as error:
            problem = f"is damaged ({after}) or needs" if after else "is in a format that needs"
            raise MissingExtraError(f"{name} {problem} PyAV. {error}") from error
        self._name = name
        self._is_used = False
        options: dict[str, Any] = {"container_options": {"format_whitelist": _FORMATS}}
        if int(self._av.__version__.partition(".")[0]) < 19:  # later ones accept any tag unasked
            options["metadata_errors"] = "ignore"
        with self._reporting_damage():
            self._container = stack.enter_context(self._av.open(view, **options))
            if not self._container.streams.audio:
                raise AudioError(f"{name} has no audio track.")
            tracks = self._container.streams.audio
            defaults = [each for each in tracks if each.disposition & each.disposition.default]
            self._stream = (defaults or tracks)[0] if track is None else tracks[track]
            if self._stream.codec_context is None:
                raise AudioError(f"{name} uses a codec that PyAV cannot decode. Convert it to WAV.")
            self._stream.codec_context.thread_count = 1
            self._decoded = self._container.decode(self._stream)
            self._first = next(self._decoded, None)
        if self._first is None:
            raise truncated(name, "its audio track holds no samples")
        # The first frame knows better than the header, which gives HE-AAC half its rate.
        self.sample_rate: int = self._first.sample_rate
        self.channels: int = len(self._first.layout.channels)
        self.frames: int | None = None

    def chunks(self, size: int, start: int = 0) -> Iterator[Samples]:
        if self._is_used:
            self._container.seek(0, stream=self._stream)
            self._decoded = self._container.decode(self._stream)
            self._first = next(self._decoded, None)
        self._is_used = True
        frame, position = self._seek(start)
        while frame is not None:
            if (frame.sample_rate, len(frame.layout.channels)) != (self.sample_rate, self.channels):
                raise AudioError(
                    f"{self._name} changes its rate or channels at "
                    f"{position / self.sample_rate:.2f} s. Convert it to WAV."
                )
            early = max(0, start - position)
            position += frame.samples
            if early < frame.samples:
                yield _samples(frame, self.channels)[early:]
            with self._reporting_damage():
                frame = next(self._decoded, None)
        stated, decoded = self._stated_seconds(), position / self.sample_rate
        if decoded < 0.98 * stated - 0.25:
            raise truncated(
                self._name,
                f"it should last {stated:.2f} s, but only {decoded:.2f} s can be decoded",
            )

    def _seek(self, start: int) -> tuple[Any, int]:
        """A decoded frame at or before sample `start`, and the number of its first sample."""
        seconds = start / self.sample_rate - WARM_UP_SECONDS
        first: Any = self._first
        tick = self._stream.time_base
        if seconds <= 0 or first.pts is None:
            return first, 0
        with self._reporting_damage():
            self._container.seek(first.pts + int(seconds / tick), stream=self._stream)
            self._decoded = self._container.decode(self._stream)
            next(self._decoded, None)  # Opus shortens the first frame after a seek.
            frame = next(self._decoded, None)
        if frame is None:
            return None, start
        position = round((frame.pts - first.pts) * tick * self.sample_rate)
        # Matroska's times are in milliseconds. Where frames are of one size, they say the rest.
        on_grid = first.samples + round((position - first.samples) / frame.samples) * frame.samples
        if abs(on_grid - position) <= 1.5 * tick * self.sample_rate:
            position = on_grid
        if position > start:  # The index has misled us, so go the long way.
            with self._reporting_damage():
                self._container.seek(0, stream=self._stream)
                self._decoded = self._container.decode(self._stream)
                return next(self._decoded, None), 0
        return frame, position

    def _stated_seconds(self) -> float:
        """The track's length where the container records it. Elsewhere FFmpeg only estimates."""
        formats = set(self._container.format.name.split(","))
        if formats & {"mov", "ape", "tta", "wv"} and self._stream.duration:
            return float(self._stream.duration * self._stream.time_base)
        if formats & {"matroska", "flv"} and len(self._container.streams) == 1:
            return float((self._container.duration or 0) / self._av.time_base)
        return 0.0

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except self._av.FFmpegError as error:
            raise AudioError(
                f"{self._name} is truncated or damaged ({error.strerror}). "
                "Copy or download it again."
            ) from error


def _samples(frame: Any, channels: int) -> Samples:
    """One decoded frame as `[frames, channels]`."""
    dtype = _SAMPLE_TYPES[frame.format.packed.name]
    if frame.format.is_planar:
        planes = [np.frombuffer(plane, dtype, frame.samples) for plane in frame.planes]
        return pcm_to_float(np.stack(planes, axis=1))
    packed = np.frombuffer(frame.planes[0], dtype, frame.samples * channels)
    return pcm_to_float(packed.reshape(-1, channels).copy())
