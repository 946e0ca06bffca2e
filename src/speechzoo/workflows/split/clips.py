"""A clip's file."""

import io
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.audio import Audio
from speechzoo.errors import AudioError, first_line

_FULL_SCALE = 32768


def write_clip(path: Path, clip: Audio) -> None:
    """As 16-bit PCM. A 16-bit recording keeps every bit, and one that would clip is turned down."""
    samples = clip.samples * np.float64(_FULL_SCALE)
    excess = max(1, samples.max() / (_FULL_SCALE - 1), samples.min() / -_FULL_SCALE)
    pcm = np.rint(samples / excess).astype(np.int16)
    encoded = io.BytesIO()  # So that a full disk is the system's error, and not libsndfile's.
    try:
        soundfile.write(encoded, pcm, clip.sample_rate, "PCM_16", format=path.suffix[1:])
    except soundfile.LibsndfileError as error:
        text = "The clips of {path} cannot be {suffix}: {why}."
        raise AudioError(text, path=clip.name, suffix=path.suffix, why=first_line(error)) from error
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.getbuffer())
