"""What a quality model offers to TensorFlow."""

import dataclasses
import functools
import math
from collections.abc import Callable
from numbers import Integral

from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.bundle.session import Array
from speechzoo.errors import AudioError, OptionError
from speechzoo.tasks.offers import FixedGraph, Offer, RecordMethod, Scorer, Spec, Values
from speechzoo.tasks.quality.scores import Scores
from speechzoo.tasks.quality.settings import QualitySettings

_SECONDS, _SAMPLE_RATE = 10.0, 16000  # of a fixed graph, unless others are asked for
_BEST = 5.0  # the top of the nominal scale
_LOWEST_RATE = 1000  # below this, kilohertz were meant


def scoring_offer(score: Callable[..., Scores], settings: QualitySettings) -> Offer:
    results = dict.fromkeys(settings.outputs, Spec("float32"))
    methods = {"score": RecordMethod(score, dataclasses.asdict, results)}

    def scores_or_nan(samples: Array, sample_rate: int) -> list[float]:
        try:
            scores = score(samples, sample_rate)
        except AudioError:
            return [math.nan] * len(settings.outputs)
        return [getattr(scores, name) for name in settings.outputs]

    scorer = Scorer(
        settings.outputs,
        _BEST,
        score=scores_or_nan,
        fewest_samples=functools.partial(_fewest_samples, settings),
        graph_constants=functools.partial(_graph_constants, settings),
    )
    return Offer(methods, functools.partial(_fixed_graph, settings), scorer)


def _fewest_samples(settings: QualitySettings, sample_rate: int) -> int:
    if not isinstance(sample_rate, Integral) or sample_rate < _LOWEST_RATE:
        raise OptionError(
            "`sample_rate` must be a whole number of hertz, such as 16000, not {given!r}.",
            given=sample_rate,
            option="sample_rate",
        )
    try:
        return settings.fewest_samples(sample_rate, "The audio")
    except AudioError as error:
        raise OptionError("{cause}", cause=error.message, option="sample_rate") from error


def _graph_constants(settings: QualitySettings, sample_rate: int) -> Values:
    if settings.resample_to not in (None, sample_rate):
        raise OptionError(
            "This model's graph takes audio at {needed} Hz, so `sample_rate` must be that. "
            "Resample the audio first.",
            needed=settings.resample_to,
            option="sample_rate",
        )
    return settings.graph_constants(sample_rate)


def _fixed_graph(
    settings: QualitySettings, seconds: float | None, sample_rate: int | None
) -> FixedGraph:
    seconds = _SECONDS if seconds is None else seconds
    sample_rate = (settings.resample_to or _SAMPLE_RATE) if sample_rate is None else sample_rate
    shortest = _fewest_samples(settings, sample_rate) / sample_rate
    if not shortest <= seconds <= settings.max_seconds:
        raise OptionError(
            "`seconds` must be from {shortest:.3g} to {longest:g} for this model, not {given:g}.",
            shortest=shortest,
            longest=settings.max_seconds,
            given=seconds,
            option="seconds",
        )
    samples = round(seconds * sample_rate)
    constants = {"lengths": [samples], **_graph_constants(settings, sample_rate)}
    return FixedGraph(MAIN_GRAPH, samples, sample_rate, constants)
