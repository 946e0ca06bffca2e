"""Audio input and output, shared by all tasks.

Files are recognised by content and decoded to mono float32 at their own rate. Nothing is resampled,
trimmed or normalised unless the caller asks.
"""

from pathlib import Path

from speechzoo.audio.kinds import Audio, AudioLike
from speechzoo.audio.reader import AudioStream, open_audio, open_talkers, read_audio
from speechzoo.audio.resampling import Resampler, resample
from speechzoo.audio.writer import WavWriter

__all__ = [
    "Audio",
    "AudioLike",
    "AudioStream",
    "Resampler",
    "WavWriter",
    "builtin_speech",
    "open_audio",
    "open_talkers",
    "read_audio",
    "resample",
]


def builtin_speech() -> Path:
    """The path of 7.6 s of synthetic English speech (FLAC, 22,050 Hz) that ships with speechzoo."""
    return Path(__file__).parent.parent / "data" / "speech.flac"
