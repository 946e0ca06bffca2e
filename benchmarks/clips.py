"""The audio that quality models are measured on."""

from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import Bench
from speechzoo.audio import builtin_speech, read_audio, resample


def looped_speech(bench: Bench, seconds: int, rate: int) -> Path:
    """The built-in speech, looped, as a 16-bit WAV file."""
    path = bench.scratch / f"speech_{seconds}_s_{rate}_hz.wav"
    if not path.exists():
        speech = read_audio(builtin_speech())
        samples = resample(speech.samples, speech.sample_rate, rate)
        soundfile.write(path, np.resize(samples, seconds * rate), rate, "PCM_16")
    return path
