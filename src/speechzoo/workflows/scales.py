"""Finding what is no rating among ratings: a code for "no answer", or a slip such as 45 for 4.5."""

from collections.abc import Sequence

import numpy as np

from speechzoo.errors import InputError, UsageError
from speechzoo.workflows.statistics import Values

Scale = tuple[float, float]
"""The lowest rating and the highest."""

_USUAL_SCALES = ((1, 5), (0, 10), (0, 100))
_WIDEST_COMPARISON = 3  # Comparison ratings run from -3 to 3.
_ENOUGH_TO_SHOW_A_GAP = 10


def parse_scale(text: str | None) -> Scale | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
        if low < high:
            return low, high
    except ValueError:
        pass
    raise UsageError(
        "`scale` is the lowest rating and the highest, such as 1,5, and not {text!r}.",
        text=text,
        option="scale",
    )


def check_ratings(ratings: Sequence[float], scale: Scale | None, table: str, column: str) -> None:
    """Refuse a rating that is off the scale: the given one, or else the one that the rest show."""
    values = np.array(ratings, dtype=np.float64)
    scale = scale or _scale_with_strays(values)
    if scale is not None and len(strays := _outside(values, scale)):
        raise InputError(
            "{path} has a {column} of {stray:g} among ratings from {low:g} to {high:g}. Correct "
            "it, or empty its cell if it means no answer. If it is a rating, give the `scale`.",
            path=table,
            column=column,
            stray=strays[0],
            low=scale[0],
            high=scale[1],
            option="scale",
        )


def _scale_with_strays(values: Values) -> Scale | None:
    """A usual scale that holds most of the values, if the rest lie far from it."""
    for scale in _USUAL_SCALES:
        outside = _outside(values, scale)
        if not len(outside):
            return None
        # One code may fill half of a column. Many different values are more likely a wider scale.
        most = {1: 0.5, 2: 0.25}.get(len(set(outside)), 0.05) * len(values)
        if len(outside) <= most and all(_is_far(value, scale[1], values) for value in outside):
            return scale
    return None


def _outside(values: Values, scale: Scale) -> Values:
    return values[(values < scale[0]) | (values > scale[1])]


def _is_far(value: float, high: float, values: Values) -> bool:
    if value == 0:  # The usual code for "no answer". A scale from 0 shows in values such as 0.5.
        return bool(values.max() > 1)
    if value < 0:
        return value <= -1 and bool(np.abs(values).max() > _WIDEST_COMPARISON)
    return value > high * (1.5 if len(values) > _ENOUGH_TO_SHOW_A_GAP else 2)
