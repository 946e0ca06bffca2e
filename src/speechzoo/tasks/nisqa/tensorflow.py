"""What NISQA offers to TensorFlow."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from numbers import Integral

from speechzoo.bundle.manifest import MAIN_GRAPH
from speechzoo.errors import AudioError, OptionError
from speechzoo.tasks.nisqa.scores import Scores
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo.tasks.offers import FixedGraph, Offer, RecordMethod, Scorer, Spec, Values

_SECONDS, _SAMPLE_RATE = 10.0, 16000  # of a fixed graph, unless others are asked for
_BEST = 5.0  # the top of the nominal scale
_LOWEST_RATE = 1000  # below this, kilohertz were meant


def scoring_offer(
    score: Callable[..., Scores], outputs: Sequence[str], settings: NisqaSettings
) -> Offer:
    results = dict.fromkeys(outputs, Spec("float32"))
    methods = {"score": RecordMethod(score, dataclasses.asdict, results)}
    scorer = Scorer(outputs, _BEST, functools.partial(_fewest_samples, settings))
    return Offer(methods, functools.partial(_fixed_graph, settings), scorer)


def _fewest_samples(settings: NisqaSettings, sample_rate: int) -> int:
    """The shortest clip at a rate, which the graph must take as it is: it does not resample."""
    if not isinstance(sample_rate, Integral) or sample_rate < _LOWEST_RATE:
        raise OptionError(
            f"`sample_rate` must be a whole number of hertz, such as 16000, not {sample_rate!r}."
        )
    if settings.resample_to not in (None, sample_rate):
        raise OptionError(
            f"This NISQA was trained on {settings.resample_to} Hz, so `sample_rate` must be that."
        )
    try:
        return settings.fewest_samples(sample_rate, "The audio")
    except AudioError as error:
        raise OptionError(str(error)) from error


def _fixed_graph(
    settings: NisqaSettings, seconds: float | None, sample_rate: int | None
) -> FixedGraph:
    seconds = _SECONDS if seconds is None else seconds
    sample_rate = (settings.resample_to or _SAMPLE_RATE) if sample_rate is None else sample_rate
    shortest = _fewest_samples(settings, sample_rate) / sample_rate
    if not shortest <= seconds <= settings.max_seconds:
        raise OptionError(
            f"`seconds` must be from {shortest:.3g} to {settings.max_seconds:g} for this NISQA, "
            f"not {seconds:g}."
        )
    samples = round(seconds * sample_rate)
    constants: Values = {"lengths": [samples], "sample_rate": sample_rate}
    return FixedGraph(MAIN_GRAPH, samples, sample_rate, constants)
