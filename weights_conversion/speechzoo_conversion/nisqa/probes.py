"""Probes for NISQA: speech at many rates, lengths around a segment, and extremes of level.

A probe is an input on which an export must give the original's answer.
"""

from collections.abc import Mapping

import numpy as np

from speechzoo.audio import builtin_speech, read_audio
from speechzoo.probes import Probe
from speechzoo.records import read_record
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo_conversion.quality_probes import FIRST_WORD, Clip, batch_probe, clip_probe

__all__ = ["probes"]

# Even and odd windows, a window of more than two hops, and bands above and below Nyquist.
_RATES = (8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000)
_SPEECH_SAMPLES = 72_000


def probes(settings: Mapping[str, object]) -> list[Probe]:
    model = read_record(settings, NisqaSettings)
    speech = read_audio(builtin_speech()).samples[:_SPEECH_SAMPLES]
    highest_rate = model.n_fft / model.window_seconds
    rates = [rate for rate in _RATES if rate <= highest_rate] or [int(highest_rate)]
    usual_rate = model.resample_to or min(rates, key=lambda rate: abs(rate - 16_000))

    # The fewest samples that give one segment, and two. An odd FFT needs one sample more.
    hop = int(usual_rate * model.hop_seconds)
    window = int(usual_rate * model.window_seconds)
    one_segment = max((model.segment_frames - 1) * hop + model.n_fft % 2, window)
    two_segments = one_segment + model.segment_hop * hop

    # The same samples are declared to be at each rate. Resampled ones would take more room, and
    # would differ between machines in their last bit, which recorded answers cannot bear.
    found = []
    shortest_seconds = 2 * two_segments / usual_rate
    for rate in rates:
        shortest, longest = int(rate * shortest_seconds), int(rate * model.max_seconds)
        length = min(max(len(speech), shortest), longest)
        found.append(clip_probe(f"speech_{rate}_hz", np.resize(speech, length), rate))

    word = np.resize(speech[FIRST_WORD:], 4 * two_segments)
    generator = np.random.RandomState(0)  # unlike `default_rng`, the same in every numpy release
    noise = generator.normal(0, 0.1, 2 * two_segments)
    edge_cases: dict[str, Clip] = {
        "one_segment": word[:one_segment],
        "a_sample_short_of_two": word[: two_segments - 1],
        "two_segments": word[:two_segments],
        "clipped": 20 * word,
        "quiet": word / 200,
        "noise": noise,
        "silence": np.zeros(2 * two_segments),
    }
    found += [clip_probe(name, clip, usual_rate) for name, clip in edge_cases.items()]

    # Unequal lengths, out of order, so that padding which leaked into a score would show.
    lengths = (3 * two_segments + 7, 4 * two_segments, 4 * two_segments - hop, one_segment)
    batch = [word[:length] for length in lengths]
    return [*found, batch_probe("mixed_batch", batch, usual_rate)]
