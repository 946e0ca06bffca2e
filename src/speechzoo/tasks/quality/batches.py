"""Choosing the clips that share a run of the graph, and padding them to one length."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from speechzoo.audio import Audio
from speechzoo.bundle.session import Array

_HELD_SECONDS = 120.0  # of audio that is decoded ahead, to sort by length
_BATCH_SECONDS = 20.0  # in one run of the graph, padding included; more gains nothing
_MAX_PADDING_SECONDS = 0.25  # on one clip; beyond this, a run of its own is cheaper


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


def padded(clips: Sequence[Audio]) -> tuple[Array, Array]:
    """The graph's `waveform` and `lengths`."""
    lengths = np.array([len(clip.samples) for clip in clips], np.int64)
    if len(clips) == 1:
        return clips[0].samples[None], lengths
    waveform = np.zeros((len(clips), lengths.max()), np.float32)
    for row, clip in zip(waveform, clips, strict=True):
        row[: len(clip.samples)] = clip.samples
    return waveform, lengths


def _by_rate_and_length(clips: Mapping[int, Audio]) -> Iterator[dict[int, Audio]]:
    batch: dict[int, Audio] = {}
    for index in sorted(clips, key=lambda i: (clips[i].sample_rate, clips[i].duration)):
        if batch and not _can_join(clips[index], list(batch.values())):
            yield batch
            batch = {}
        batch[index] = clips[index]
    if batch:
        yield batch


def _can_join(clip: Audio, batch: Sequence[Audio]) -> bool:
    shortest = batch[0]
    return (
        clip.sample_rate == shortest.sample_rate
        and clip.duration - shortest.duration <= _MAX_PADDING_SECONDS
        and clip.duration * (len(batch) + 1) <= _BATCH_SECONDS
    )
