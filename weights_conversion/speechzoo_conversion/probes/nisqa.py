"""Probes for NISQA: speech at many rates, lengths around a segment, and extremes of level."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio import builtin_speech, read_audio
from speechzoo.probes import Probe

__all__ = ["probes"]

# Even and odd windows, a window of more than two hops, and bands above and below Nyquist.
_RATES = (8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000)
_SPEECH_SAMPLES = 72_000


def probes(settings: Mapping[str, Any]) -> list[Probe]:
    # The same samples are declared to be at each rate. Resampled ones would take more room, and
    # would differ between machines in their last bit, which recorded answers cannot bear.
    speech = read_audio(builtin_speech()).samples[:_SPEECH_SAMPLES]
    top = settings["n_fft"] / settings["window_seconds"]
    rates = [rate for rate in _RATES if rate <= top] or [int(top)]
    rate = settings["resample_to"] or min(rates, key=lambda rate: abs(rate - 16_000))
    hop = int(rate * settings["hop_seconds"])
    one = max(
        (settings["segment_frames"] - 1) * hop + settings["n_fft"] % 2, _window(settings, rate)
    )
    two = one + settings["segment_hop"] * hop
    word = np.resize(speech[12_000:], 4 * two)
    seconds = (2 * two / rate, settings["max_seconds"])

    def clip(rate: int) -> NDArray[np.int16]:
        shortest, longest = (int(rate * limit) for limit in seconds)
        return _pcm(np.resize(speech, min(max(len(speech), shortest), longest)))

    clips = {
        "one_segment": word[:one],
        "a_sample_short_of_two": word[: two - 1],
        "two_segments": word[:two],
        "clipped": 20 * word,
        "quiet": word / 200,
        "noise": np.random.RandomState(0).normal(0, 0.1, 2 * two),  # a stream numpy keeps frozen
        "silence": np.zeros(2 * two),
    }
    batch = [_pcm(word[:length]) for length in (3 * two + 7, 4 * two, 4 * two - hop, one)]
    return [
        *(Probe(f"speech_{r}_hz", "score", {"audio": clip(r), "sample_rate": r}) for r in rates),
        *(Probe(n, "score", {"audio": _pcm(c), "sample_rate": rate}) for n, c in clips.items()),
        Probe("mixed_batch", "score_batch", {"audio": batch, "sample_rate": rate}),
    ]


def _window(settings: Mapping[str, Any], rate: int) -> int:
    return int(rate * settings["window_seconds"])


def _pcm(clip: NDArray[Any]) -> NDArray[np.int16]:
    pcm: NDArray[np.int16] = np.round(clip * 32768).clip(-32768, 32767).astype(np.int16)
    return pcm
