"""Whether a text accounts for the speech of a window.

Whisper may pass over a sentence, above all where the talker or the language changes, and shows no
doubt about what it does write. But its alignment heads never look at the speech that it left out.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Array
from speechzoo.tasks.whisper.settings import FRAME_SECONDS

_SPAN_FRAMES = round(1.0 / FRAME_SECONDS)
_LEAST_TOKENS_A_FRAME = 0.5 * FRAME_SECONDS  # Speech has three or more in a second.
_GLANCE = 0.65  # of the closest look that any token takes at any piece


class Coverage:
    """How closely the tokens looked at each piece of a window.

    Args:
        attention: `[tokens, frames]`.
        spoken: Each piece's frames of speech.
    """

    def __init__(self, attention: Array, spoken: Sequence[NDArray[np.intp]]) -> None:
        self._by_frame = [attention[:, frames].sum(axis=0) for frames in spoken]
        self._closest = [attention[:, frames].sum(axis=1).max(initial=0) for frames in spoken]

    def is_passed_over(self, piece: int) -> bool:
        """Whether all of it gave next to no text."""
        return bool(self._by_frame[piece].mean() < _LEAST_TOKENS_A_FRAME)

    def is_glanced_at(self, piece: int) -> bool:
        """Whether no token is clearly about it, as happens to a lone word that is left out."""
        return bool(self._closest[piece] < _GLANCE * max(self._closest))

    def has_gap(self, piece: int) -> bool:
        """Whether some second of it gave next to no text."""
        span = min(_SPAN_FRAMES, len(self._by_frame[piece]))
        least = np.convolve(self._by_frame[piece], np.ones(span) / span, "valid").min()
        return bool(least < _LEAST_TOKENS_A_FRAME)
