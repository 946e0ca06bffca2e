"""Probes for Silero STT: speech and edge cases, at lengths around the hop and the minimum."""

import importlib.util
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from speechzoo.probes import Probe
from speechzoo.records import read_record
from speechzoo.tasks.silero_stt.settings import SileroSttSettings
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.silero_vad.probes import carried_probe, noise, probe, speech_at

__all__ = ["probes"]

# One character a frame. `a` and `b` stand for any two letters, and `2` repeats the one before.
_DECODER_CASES = {
    "merged_letters": "__aa_a_bb_ _ a__b ___",
    "repeats": "a2_b22a 2b _a2",
    "repeat_at_the_start": "2_2a b__",
    "gaps_of_every_width": "a b _a __b ___a ____b",
    "blanks_alone": "____",
}
_FRAME_SECONDS = 0.04


def probes(settings: Mapping[str, object]) -> list[Probe]:
    model = read_record(settings, SileroSttSettings)
    rate, least = model.sample_rate, model.min_samples
    speech = noisy_speech(rate)
    words = speech[rate // 2 :]
    # A frame's answer is a thousand numbers, so only short clips keep theirs in full.
    clips = {
        "speech": words[: 3 * rate],
        "under_the_minimum": words[: least // 3],
        "a_sample_short_of_a_hop": words[: rate - 1],
        "speech_after_silence": np.concatenate([np.zeros(rate // 2), words[: rate // 2 + 1]]),
        "noise": noise(least),
    }
    found = [
        *(probe(name, "probabilities", clip, rate) for name, clip in clips.items()),
        probe("whole_speech", "best_labels", speech, rate),
        carried_probe(carried.SETTINGS),
    ]
    if has_decoder(model.labels):
        found.append(probe("transcript", "transcribe", speech, rate))
        found.extend(_decoder_probes(model.labels))
    return found


def has_decoder(labels: Sequence[str]) -> bool:
    """Whether Silero's own decoder can run. It fails on labels that lack its repeat mark."""
    return importlib.util.find_spec("silero") is not None and "2" in labels


def _decoder_probes(labels: Sequence[str]) -> list[Probe]:
    """The decoder's special cases, which a model may never produce on the built-in speech."""
    letters = [index for index, label in enumerate(labels) if label not in ("_", " ", "2")]
    indices = {"a": letters[0], "b": letters[-1], **{mark: labels.index(mark) for mark in "_ 2"}}
    found = []
    for name, frames in _DECODER_CASES.items():
        best_labels = [indices[frame] for frame in frames]
        inputs = {"best_labels": best_labels, "seconds": len(frames) * _FRAME_SECONDS}
        found.append(Probe(name, "decode", inputs))
    return found


def noisy_speech(rate: int) -> NDArray[np.float64]:
    """The built-in speech over a noise floor of -46 dB, such as a recording would have.

    The normaliser multiplies the spectrum by 2^20. In a bin that synthetic speech leaves empty,
    that would make a test of the original's own rounding rather than of the conversion.
    """
    speech = speech_at(rate)
    return speech + 0.05 * noise(len(speech))
