"""Opening an audio file by its content: libsndfile first, PyAV for what that cannot read."""

import contextlib
import io
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import IO, Any

import soundfile

from speechzoo.audio import mpeg
from speechzoo.audio.containers.inspection import inspect
from speechzoo.audio.decoder import Decoder
from speechzoo.audio.media import MediaDecoder
from speechzoo.audio.refusals import no_such_track, not_audio, truncated, unusable
from speechzoo.audio.signatures import HEAD_BYTES, MEDIA, SOUND
from speechzoo.audio.sndfile import SndfileDecoder, reason
from speechzoo.audio.sources import AudioSource
from speechzoo.audio.view import Repair
from speechzoo.errors import AudioError
from speechzoo.files import file_state
from speechzoo.notices import warn

_UNRECOGNISED_FORMAT = 1  # libsndfile's SF_ERR_UNRECOGNISED_FORMAT
_RARE_CODEC = re.compile(rb"RIFF....WAVE|OggS|NIST_1A|caff|FORM....AIFC", re.DOTALL)
_LONG_FILE_BYTES = 1 << 20
_inspected: dict[Hashable, Repair] = {}


def open_decoder(
    source: object, file: IO[bytes], name: str, track: int | None, stack: contextlib.ExitStack
) -> Decoder:
    """Open `file`, which can seek and holds all of `source`. `stack` closes what is opened."""
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise unusable(name, "is empty (0 bytes). Record or copy it again.")
    repair = _inspect_once(source, file, size, name)
    if repair.caveat:
        warn("{path} {caveat}.", path=name, caveat=repair.caveat)
    return stack.enter_context(contextlib.closing(_library_decoder(file, repair, name, track)))


def seconds_so_far(file: IO[bytes], name: str) -> float:
    """How long the beginning of a file lasts, as far as can be told before the rest arrives."""
    size = file.seek(0, io.SEEK_END)
    if first := mpeg.find_stream(file, mpeg.skip_tags(file), search=False):
        return mpeg.count_frames(file, first)[0] * first.samples / first.sample_rate
    repair, seconds = Repair(), 0.0
    with contextlib.suppress(AudioError):  # It is truncated, of course.
        repair = inspect(file, size, name)
    try:
        with contextlib.closing(_library_decoder(file, repair, name, None)) as decoder:
            if decoder.frames is not None:
                return decoder.frames / decoder.sample_rate
            for chunk in decoder.chunks(1 << 14):
                seconds += len(chunk) / decoder.sample_rate
    except AudioError:
        file.seek(0)
        head = file.read(HEAD_BYTES)
        if not (MEDIA.match(head) or SOUND.match(head)):
            raise
    return seconds


def _library_decoder(
    file: IO[bytes], repair: Repair, name: str, track: int | None
) -> SndfileDecoder | MediaDecoder:
    file.seek(mpeg.skip_tags(file))
    head = file.read(HEAD_BYTES)
    if MEDIA.match(head) or repair.has_tracks:
        return MediaDecoder(file, repair, name, track)
    if track:
        raise no_such_track(name, track, 1)
    try:
        return SndfileDecoder(file, repair, name)
    except soundfile.LibsndfileError as error:
        if _RARE_CODEC.match(head):
            return MediaDecoder(file, repair, name, track, after=reason(error))
        raise _unreadable(name, head, error) from error


def _inspect_once(source: object, file: IO[bytes], size: int, name: str) -> Repair:
    """Some checks read the whole file, which must not happen again for each of its segments."""
    state = _state_of(source, file) if size >= _LONG_FILE_BYTES else None
    if state is None:
        return inspect(file, size, name)
    repair = _inspected.get(state)
    if repair is None:
        if len(_inspected) >= 256:
            _inspected.clear()
        repair = _inspected[state] = replace(inspect(file, size, name), file_state=state)
    return repair


def _state_of(source: object, file: IO[bytes]) -> Hashable:
    """None for bytes and pipes, which cannot be known again."""
    if isinstance(file, io.BufferedReader):
        return file_state(file.name, file.fileno())
    return (source, file_state(source.container)) if isinstance(source, AudioSource) else None


def _unreadable(name: str, head: bytes, error: Any) -> AudioError:
    if head.startswith(b"version https://git-lfs"):
        return unusable(name, "is a Git LFS pointer, not audio. Fetch it with `git lfs pull`.")
    if head.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        return unusable(name, "is a web page, not audio. Download the file itself.")
    if error.code == _UNRECOGNISED_FORMAT:
        return not_audio(name)
    return truncated(name, reason(error))
