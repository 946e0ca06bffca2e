"""Probes for wav2vec2. A ready model runs them on first use, so most are short."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.audio import builtin_speech
from speechzoo.probes import Probe
from speechzoo.records import read_record
from speechzoo.tasks.transcription.options import TranscribeOptions
from speechzoo.tasks.wav2vec2.settings import Wav2Vec2Settings
from speechzoo_conversion.recordings import as_pcm, read_at, recordings
from speechzoo_conversion.silero_vad.probes import carried_probe

__all__ = ["probes"]


def probes(settings: Mapping[str, object], speech: str | None = None) -> list[Probe]:
    """`speech` is a folder of recordings, whose words are compared in place of the built-in's."""
    model = read_record(settings, Wav2Vec2Settings)
    rate, frame, hop = model.sample_rate, model.frame_samples, model.hop_samples
    words = read_at(builtin_speech(), rate)[rate // 2 :]
    clips: dict[str, ArrayLike] = {
        "speech": words[: 3 * rate // 2],
        "one_frame": words[:frame],
        "a_sample_short_of_three_frames": words[: frame + 2 * hop - 1],
        "quiet_and_off_centre": words[: rate // 2] / 100 + 0.01,
        "noise": np.random.RandomState(0).normal(0, 0.1, rate // 4),  # a stream numpy keeps frozen
    }
    found = [
        Probe(name, "probabilities", {"audio": as_pcm(clip), "sample_rate": rate})
        for name, clip in clips.items()
    ]

    # Each item's padding is more speech, which would show if any layer saw it.
    waveform = (as_pcm(words[: 3 * (rate // 2)]) / np.float32(32768)).reshape(3, -1)
    lengths = np.array([rate // 3, rate // 2, frame + hop])
    found.append(Probe("padded_batch", "padded_batch", {"waveform": waveform, "lengths": lengths}))
    if model.vad:
        found.append(carried_probe(model.vad))

    whole = int(TranscribeOptions.max_piece * rate)  # the original would not cut a longer one
    audio = recordings(speech, rate, whole)
    name = "synthetic_speech" if speech is None else "recorded_speech"
    return [*found, Probe(name, "transcribe_batch", {"audio": audio, "sample_rate": rate})]
