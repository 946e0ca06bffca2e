"""The original's rules for a text with timestamps: `<0.00> text <2.40><2.40> text <5.00>`."""

from collections.abc import Sequence

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.tasks.whisper.settings import SpecialTokens
from speechzoo.tasks.whisper.steps import softmax

_LATEST_START = 50  # frames, or one second


def keep_to_timestamp_rules(
    logits: Array, written: Sequence[int], special: SpecialTokens, frames: int
) -> None:
    """Rule out the tokens that cannot come next, in a window with this many frames of audio."""
    first = special.first_timestamp
    text, times = logits[:first], logits[first:]
    text[special.no_timestamps] = -np.inf
    times[frames + 1 :] = -np.inf
    if not written:
        text[:] = times[_LATEST_START + 1 :] = -np.inf
        return

    is_after_time = written[-1] >= first
    has_closed_segment = is_after_time and len(written) > 1 and written[-2] < first
    latest = max(written) - first
    if has_closed_segment:  # The next one opens, or the text ends.
        text[: special.end] = times[:latest] = -np.inf
    elif is_after_time:
        times[:] = -np.inf
    else:
        times[: latest + 1] = -np.inf

    # Many timestamps share the belief that a segment ends here, so they count together.
    probabilities = softmax(logits)
    if probabilities[first:].sum() > probabilities[:first].max():
        text[:] = -np.inf
