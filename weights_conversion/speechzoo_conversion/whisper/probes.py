"""Probes for Whisper. A ready model runs them on first use, and each clip costs a whole window."""

from collections.abc import Mapping

import numpy as np

from speechzoo.audio import builtin_speech
from speechzoo.probes import Probe
from speechzoo.records import read_record
from speechzoo.tasks.whisper.settings import WhisperSettings
from speechzoo_conversion.recordings import as_pcm, read_at, recordings
from speechzoo_conversion.silero_vad.probes import carried_probe

__all__ = ["probes"]


def probes(settings: Mapping[str, object], speech: str | None = None) -> list[Probe]:
    """`speech` is a folder of recordings, whose words are compared in place of the built-in's."""
    model = read_record(settings, WhisperSettings)
    name = "synthetic_speech" if speech is None else "recorded_speech"
    clips = recordings(speech, model.sample_rate, model.window_samples)
    found = [_padded_batch(model), Probe(name, "decode", {"audio": clips})]
    return [*found, carried_probe(model.vad)] if model.vad else found


def _padded_batch(model: WhisperSettings) -> Probe:
    """The shorter item's padding is more speech, which would show if the encoder heard it."""
    rate = model.sample_rate
    words = read_at(builtin_speech(), rate)[rate // 2 : 3 * rate // 2]
    first, last = model.languages[0], model.languages[-1]
    inputs = {
        "waveform": (as_pcm(words) / np.float32(32768)).reshape(2, -1),
        "lengths": np.array([rate // 2, rate // 3]),
        "tokens": np.array(
            [model.prompt(first, translate=False), model.prompt(last, translate=True)]
        ),
        "every": 101,
        "frames": 25,
    }
    return Probe("padded_batch", "graphs", inputs)
