"""Choosing the clips that share a run of the graph."""

import os
from collections.abc import Iterable, Iterator, Mapping

from speechzoo.audio import Audio
from speechzoo.batch.steps import Batching

SHORT_CLIPS = Batching(seconds=20, padding=0.6)
"""More in one run gains nothing on a CPU."""

_HELD_SECONDS = 120.0  # of audio that is decoded ahead, to sort by length


def is_one_clip(audios: object) -> bool:
    """Whether a single clip was given where several belong. Most kinds of clip are iterable too."""
    if isinstance(audios, str | bytes | os.PathLike | Mapping) or hasattr(audios, "read"):
        return True
    is_array_of_samples = getattr(audios, "ndim", None) in (0, 1)
    return is_array_of_samples or not isinstance(audios, Iterable)


def batches(clips: Iterable[Audio]) -> Iterator[dict[int, Audio]]:
    """Clips that are worth running together, by their index. Few are held at a time."""
    held: dict[int, Audio] = {}
    seconds = 0.0
    for index, clip in enumerate(clips):
        held[index] = clip
        seconds += clip.duration
        if seconds >= _HELD_SECONDS:
            yield from _by_rate_and_length(held)
            held, seconds = {}, 0.0
    yield from _by_rate_and_length(held)


def _by_rate_and_length(clips: Mapping[int, Audio]) -> Iterator[dict[int, Audio]]:
    for rate in {clip.sample_rate for clip in clips.values()}:
        alike = [(index, clip) for index, clip in clips.items() if clip.sample_rate == rate]
        for batch in SHORT_CLIPS.split([clip.duration for _, clip in alike]):
            yield dict(alike[place] for place in batch)
