"""Silero VAD's graph for one length and rate, which is what LiteRT needs."""

import math

from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.errors import OptionError
from speechzoo.notices import warn
from speechzoo.tasks.offers import FixedGraph
from speechzoo.tasks.silero_vad.settings import NARROWBAND_GRAPH, VadSettings

_MAX_SECONDS = 120  # LiteRT copies a loop's results at each step, so time grows with the square


def fixed_graph(
    settings: VadSettings, seconds: float | None, sample_rate: int | None
) -> FixedGraph:
    """One frame a call by default, as the original takes it."""
    name, network = _network(settings, sample_rate)
    frame_seconds = network.frame_samples / network.sample_rate
    seconds = frame_seconds if seconds is None else seconds
    if not frame_seconds <= seconds <= _MAX_SECONDS:
        raise OptionError(
            "`seconds` must be from {least:g} to {most} for Silero VAD, not {given:g}. "
            "A longer recording goes through in chunks, carrying the state.",
            least=frame_seconds,
            most=_MAX_SECONDS,
            given=seconds,
            option="seconds",
        )
    samples = round(seconds * network.sample_rate)
    if samples % network.frame_samples:
        whole = math.ceil(samples / network.frame_samples) * frame_seconds
        warn(
            "{given:g} s ends inside a frame, so next_state cannot continue a stream. For "
            "that, give `seconds` in whole frames, such as {whole:g}.",
            given=seconds,
            whole=whole,
            option="seconds",
        )
    return FixedGraph(name, samples, network.sample_rate, {"lengths": [samples]})


def _network(settings: VadSettings, sample_rate: int | None) -> tuple[str, VadSettings]:
    networks = {settings.sample_rate: (MAIN_GRAPH, settings)}
    if settings.narrowband:
        networks[settings.narrowband.sample_rate] = (NARROWBAND_GRAPH, settings.narrowband)
    if sample_rate is None:
        return MAIN_GRAPH, settings
    if sample_rate not in networks:
        raise OptionError(
            "`sample_rate` must be {choices} for this Silero VAD, not {given}. "
            "The file does not resample, so do that before you call it.",
            choices=" or ".join(map(str, networks)),
            given=sample_rate,
            option="sample_rate",
        )
    return networks[sample_rate]
