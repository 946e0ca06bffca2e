"""Speech for the probes of a recogniser: the built-in clip, or a user's recordings."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.errors import RecipeError
from speechzoo.files import expand_home
from speechzoo.tables.paths import AUDIO_SUFFIXES


def recordings(folder: str | None, rate: int, most_samples: int) -> list[NDArray[np.int16]]:
    """The start of each recording in a folder. With no folder, of the built-in clip."""
    if folder is None:
        paths = [builtin_speech()]
    else:
        listed = expand_home(folder).glob("[!.]*")
        paths = sorted(path for path in listed if path.suffix.lower() in AUDIO_SUFFIXES)
    if not paths:
        raise RecipeError(
            "{path} holds no audio files. Give a folder as model.probes.speech=.", path=folder
        )
    return [as_pcm(read_at(path, rate)[:most_samples]) for path in paths]


def read_at(path: Path, rate: int) -> NDArray[np.float32]:
    audio = read_audio(path)
    return resample(audio.samples, audio.sample_rate, rate)


def as_pcm(clip: ArrayLike) -> NDArray[np.int16]:
    """Which takes half the room in a bundle."""
    return np.round(np.multiply(clip, 32768)).clip(-32768, 32767).astype(np.int16)
