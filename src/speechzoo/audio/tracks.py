"""A sound track as PyAV demultiplexes and decodes it, and those that are kept for more segments.

Opening an MP4 reads an index of all its frames. A format with no index makes one as it is searched.
Either takes as long as the recording is, so the latest such containers are kept. They hold no open
file: each reader lends its own.
"""

import io
import itertools
import threading
from collections import deque
from collections.abc import Hashable, Iterator
from typing import IO, Any

from speechzoo.audio import opus
from speechzoo.audio.refusals import no_such_track, unusable
from speechzoo.audio.view import RepairedView

# Only self-contained formats: FFmpeg would follow a playlist to other files and to the network.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,avi,caf,eac3,flv,matroska,mov,mpeg,mpegts,nistsphere,ogg,shn,tta,"
    "wav,wv"
)
_INDEX_BYTES = 1 << 28
"""Beyond this, FFmpeg thins an index out, and a seek would depend on the seeks before it."""
_KEPT_FORMATS = {"mov", "aac", "ac3", "eac3", "amr", "avi"}
_KEPT_CODECS = (
    "aac", "ac3", "alac", "amr", "eac3", "flac", "mp2", "mp3", "pcm_", "vorbis", opus.DECODER,
)  # fmt: skip
"""Those whose decoder needs no more than `_SETUP`."""
_SETUP = ("sample_rate", "layout", "extradata", "thread_count")
_MOST_KEPT = 8

_kept: dict[Hashable, "SoundTrack"] = {}
_lock = threading.Lock()


class SoundTrack:
    """For one reader at a time. `first` is its first frame, or None if it has none.

    With `as_ffmpeg`, Opus is decoded as FFmpeg's command does it.
    """

    def __init__(
        self, av: Any, file: IO[bytes], name: str, number: int | None, *, as_ffmpeg: bool = False
    ) -> None:
        options: dict[str, Any] = {
            "container_options": {"format_whitelist": _FORMATS, "indexmem": str(_INDEX_BYTES)}
        }
        if int(av.__version__.partition(".")[0]) < 19:  # later ones accept any tag unasked
            options["metadata_errors"] = "ignore"
        self._view = RepairedView(file, 0, file.seek(0, io.SEEK_END), {})
        self.container = av.open(self._view, **options)
        self.formats = set(self.container.format.name.split(","))
        self.stream = _chosen(self.container.streams.audio, name, number)
        self._codec = self.stream.codec_context
        if self._codec is None:
            raise unusable(name, "uses a codec that PyAV cannot decode. Convert it to WAV.")
        self._codec.thread_count = 1
        self._setup = {key: getattr(self._codec, key) for key in _SETUP}
        self._packets = self.container.demux(self.stream)
        if self._codec.name == "opus" and not as_ffmpeg:
            self._packets = opus.with_whole_lead_in(av, self._packets, self._codec.extradata)
            self._setup["options"] = opus.decoder_options(self.stream)
            self._start_decoder(av.Codec(opus.DECODER))
        self._frames: deque[Any] = deque()
        self._first_packets = []
        while not self._frames and (packet := next(self._packets, None)) is not None:
            self._first_packets.append(packet)
            self._frames += self._codec.decode(packet)
        self.first = self._frames[0] if self._frames else None
        self.is_at_start = True
        self._first_frames = tuple(self._frames)
        self._was_searched = self._was_read_through = False

    def next_frame(self) -> Any:
        """None at the end."""
        self.is_at_start = False
        while not self._frames and (packet := next(self._packets, None)) is not None:
            self._frames += self._codec.decode(packet)
        self._was_read_through = not (self._frames or self._was_searched)
        return self._frames.popleft() if self._frames else None

    def stamps(self) -> Iterator[int]:
        """Every packet's timestamp, if it is at its start. Nothing is decoded."""
        self.is_at_start = False
        packets = itertools.chain(self._first_packets, self._packets)
        return (packet.pts for packet in packets if packet.pts is not None)

    def seek(self, pts: int) -> None:
        self.is_at_start, self._was_searched = False, True
        self.container.seek(pts, stream=self.stream)
        self._packets = self.container.demux(self.stream)
        self._codec.flush_buffers()
        self._frames.clear()

    def rewind(self) -> bool:
        """Go back to the very state after opening, if that spares reading an MP4's index again."""
        if "mov" not in self.formats or not self._seeks_as_if_new():
            return False
        self.seek(self._first_packets[0].pts)
        again = itertools.islice(self._packets, len(self._first_packets))
        if [(p.pts, p.pos) for p in again] != [(p.pts, p.pos) for p in self._first_packets]:
            return False
        self.resume(self._view.file)
        self._frames += self._first_frames
        return True

    def keep_or_close(self, key: Hashable) -> None:
        """Keep it for `kept_track`, if it has a key and further segments may gain from that."""
        if key is None or self._was_read_through or not self._seeks_as_if_new():
            self.container.close()
            return
        self._view.file = io.BytesIO()
        with _lock:
            if key in _kept:  # By another thread.
                _kept.pop(key).container.close()
            elif len(_kept) == _MOST_KEPT:
                _kept.pop(next(iter(_kept))).container.close()
            _kept[key] = self

    def resume(self, file: IO[bytes]) -> None:
        """Get ready to seek as if just opened. A used decoder would give other samples."""
        self._view.file = file
        self._start_decoder(self._codec.codec)
        for packet in self._first_packets:
            self._codec.decode(packet)

    def _start_decoder(self, codec: Any) -> None:
        self._codec = codec.create()
        for key, value in self._setup.items():
            setattr(self._codec, key, value)

    def _seeks_as_if_new(self) -> bool:
        if not self._codec.name.startswith(_KEPT_CODECS):
            return False
        if "matroska" not in self.formats:
            return bool(self.formats & _KEPT_FORMATS)
        # Cues are quick to read, and a seek by them lands elsewhere once their part has been read.
        # But a live recording has none, and a film has them only for its picture.
        pictures = self.container.streams.video
        is_film = any(not each.disposition & each.disposition.attached_pic for each in pictures)
        return is_film or self.container.duration is None


def kept_track(key: Hashable, file: IO[bytes]) -> SoundTrack | None:
    """The track that was kept under this key, now the caller's alone, and reading from `file`."""
    with _lock:
        track = _kept.pop(key, None)
    if track is not None:
        track.resume(file)
    return track


def _chosen(tracks: Any, name: str, number: int | None) -> Any:
    if not tracks:
        raise unusable(name, "has no audio track.")
    if number is None:
        defaults = (each for each in tracks if each.disposition & each.disposition.default)
        return next(defaults, tracks[0])
    if number not in range(len(tracks)):
        raise no_such_track(name, number, len(tracks))
    return tracks[int(number)]
