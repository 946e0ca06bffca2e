"""A clip's file."""

import dataclasses
import io
from pathlib import Path

import numpy as np
import soundfile

from speechzoo.audio import Audio, resample
from speechzoo.errors import AudioError, first_line
from speechzoo.workflows.loudness import at_loudness
from speechzoo.workflows.split.options import SplitOptions

_FULL_SCALE = 32768


def converted(clip: Audio, options: SplitOptions) -> Audio:
    """At the rate and the loudness that were asked for."""
    if options.resample is not None:
        samples = resample(clip.samples, clip.sample_rate, options.resample)
        clip = dataclasses.replace(clip, samples=samples, sample_rate=options.resample)
    return clip if options.loudness is None else at_loudness(clip, options.loudness)


def write_clip(path: Path, clip: Audio) -> bool:
    """Write 16-bit PCM, and say whether it had to be turned down so as not to clip.

    A 16-bit recording keeps every bit.
    """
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
    return bool(excess > 1)
