"""A file's samples as `librosa.load` gives them, for a command that must equal an original."""

import contextlib
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.audio.decoder import Samples
from speechzoo.audio.media import MediaDecoder
from speechzoo.audio.view import Repair
from speechzoo.errors import SpeechZooError

_FULL_SCALE = 32768


def read_as_librosa(path: Path) -> tuple[Samples, int] | None:
    """`[frames, channels]` and their rate, also if the file is joined, cut short or too loud.

    None if librosa would fail too. `read_audio` then says why.
    """
    try:
        frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:
        return _through_ffmpeg(path)
    return (frames, rate) if len(frames) and np.isfinite(frames).all() else None


def _through_ffmpeg(path: Path) -> tuple[Samples, int] | None:
    """In 16 bits, as librosa takes them from FFmpeg."""
    try:
        with (
            path.open("rb") as file,
            contextlib.closing(MediaDecoder(file, Repair(), str(path), None)) as decoder,
        ):
            steps = np.rint(decoder.without_timestamps() * _FULL_SCALE)
    except (OSError, SpeechZooError):
        return None
    return steps.clip(-_FULL_SCALE, _FULL_SCALE - 1) / _FULL_SCALE, decoder.sample_rate
