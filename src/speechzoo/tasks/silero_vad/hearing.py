"""The VAD's judgement of a recording, made independent of how loud each talker is.

Silero VAD misses a talker who is 40 dB down, and finds them once the level is evened out. But that
also lifts the noise between words, which can hide a whisper. So the VAD hears the recording both
ways, and a frame is speech if it is so in either.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechzoo.audio.decoder import Samples
from speechzoo.bundle.session import Graph
from speechzoo.tasks.silero_vad.scoring import Floats, FrameScorer, block_samples
from speechzoo.tasks.silero_vad.settings import VadSettings

_EVEN_LEVEL = 0.1  # -20 dB, for the loud frames. At -10 dB, room noise passes for speech
_FAINTEST = 1e-5  # -100 dB: nothing is lifted further than this would be
_REACH = 16  # frames, or half a second. A dip that is shorter than twice this keeps its depth


class Heard(NamedTuple):
    """Consecutive samples, and the probability of speech in each of their frames."""

    samples: Samples
    probabilities: Floats


def hear(blocks: Iterable[Samples], graph: Graph, settings: VadSettings) -> Iterator[Heard]:
    """Judge blocks of any size, at the graph's own rate, in constant memory."""
    as_it_is, evened = FrameScorer(graph, settings), FrameScorer(graph, settings)
    frame = settings.frame_samples
    for samples, middle in _with_context(blocks, block_samples(settings), 2 * _REACH * frame):
        block, even_block = samples[middle], _even_out(samples, frame)[middle]
        yield Heard(block, np.maximum(as_it_is.score(block), evened.score(even_block)))


def frame_levels(samples: Samples, frame: int) -> Floats:
    """Each frame's root mean square, without any constant offset. The last may be partial."""
    levels: Floats = _centred_frames(samples, frame).std(axis=1)
    return levels


def _even_out(samples: Samples, frame: int) -> Samples:
    """Bring every talker to one level, and leave the rise and fall of their syllables alone."""
    frames = _centred_frames(samples, frame)
    # A sliding maximum and then a minimum fill short dips, and keep a step where it is.
    # The minimum stops a frame short, so that the gain has fallen before a loud onset.
    peaks = sliding_window_view(np.pad(frames.std(axis=1), 2 * _REACH), 2 * _REACH + 1).max(axis=1)
    envelope = sliding_window_view(peaks[1:-1], 2 * _REACH - 1).min(axis=1)
    gains = _EVEN_LEVEL / np.maximum(envelope, _FAINTEST)
    evened: Samples = (frames * gains[:, None]).ravel()
    return evened[: len(samples)]


def _centred_frames(samples: Samples, frame: int) -> Samples:
    frames = np.pad(samples, (0, -len(samples) % frame), "symmetric").reshape(-1, frame)
    centred: Samples = frames - frames.mean(axis=1, keepdims=True)
    return centred


def _with_context(
    blocks: Iterable[Samples], size: int, context: int
) -> Iterator[tuple[Samples, slice]]:
    """Each `size` samples, with up to `context` more at each side, and where they lie in those."""
    samples, start = np.zeros(0, np.float32), 0
    for block in blocks:
        samples = np.concatenate([samples, block])
        while len(samples) >= start + size + context:
            yield samples[: start + size + context], slice(start, start + size)
            samples, start = samples[start + size - context :], context
    if len(samples) > start:
        yield samples, slice(start, None)
