"""The VAD's judgement of a recording, made independent of how loud each talker is, or how voiced.

Silero VAD misses a talker who is 40 dB down, and finds them once the level is evened out. But that
also lifts the noise between words, which can hide a whisper. So the VAD hears the recording both
ways, and a frame is speech if it is so in either.

It also listens for a pitch, so a whisper hovers about its threshold, and what came before decides.
Where it stays in doubt about a sound with no pitch, it hears that again with one lent to it.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples
from speechzoo.bundle.session import Graph
from speechzoo.tasks.silero_vad.scoring import Floats, FrameScorer, block_samples
from speechzoo.tasks.silero_vad.settings import VadSettings
from speechzoo.tasks.silero_vad.voicing import mean_around, periodicity, voiced

_EVEN_LEVEL = 0.1  # -20 dB, for the loud frames. At -10 dB, room noise passes for speech
_FAINTEST = 1e-5  # -100 dB: nothing is lifted further than this would be
_REACH = 16  # frames, or half a second. A dip that is shorter than twice this keeps its depth

# A second of whispering. Drums and other noises pass any one of these tests, but seldom all.
_DOUBT = (0.05, 0.9)  # the probabilities of most of its frames
_PITCHLESS = 0.48  # its periodicity, at most
_WHISPER = 0.8  # its mean probability once it is voiced, at least
_AS_LOUD = 4  # 12 dB, either way
_SOFT_EDGE = 2  # frames at each end of a syllable


class Heard(NamedTuple):
    """Consecutive samples, and the probability of speech in each of their frames."""

    samples: Samples
    probabilities: Floats


def hear(blocks: Iterable[Samples], graph: Graph, settings: VadSettings) -> Iterator[Heard]:
    """Judge blocks of any size, at the graph's own rate, in constant memory."""
    nothing = Heard(np.zeros(0, np.float32), np.zeros(0, np.float32))
    heard = itertools.chain([nothing], _hear_at_any_level(blocks, graph, settings), [nothing])
    frame, context = settings.frame_samples, 4 * _REACH
    for (before, block), (_, after) in itertools.pairwise(itertools.pairwise(heard)):
        earlier, later = before.probabilities[-context:], after.probabilities[:context]
        probabilities = np.concatenate([earlier, block.probabilities, later])
        samples = np.concatenate(
            [before.samples[-context * frame :], block.samples, after.samples[: context * frame]]
        )
        probabilities = _with_whispers(Heard(samples, probabilities), graph, settings)
        yield Heard(block.samples, probabilities[len(earlier) :][: len(block.probabilities)])


def frame_levels(samples: Samples, frame: int) -> Floats:
    """Each frame's root mean square, without any constant offset. The last may be partial."""
    levels: Floats = _centred_frames(samples, frame).std(axis=1)
    return levels


def _hear_at_any_level(
    blocks: Iterable[Samples], graph: Graph, settings: VadSettings
) -> Iterator[Heard]:
    as_it_is, evened = FrameScorer(graph, settings), FrameScorer(graph, settings)
    frame = settings.frame_samples
    for samples, middle in _with_context(blocks, block_samples(settings), 2 * _REACH * frame):
        block, even_block = samples[middle], _even_out(samples, frame)[middle]
        yield Heard(block, np.maximum(as_it_is.score(block), evened.score(even_block)))


def _whispered(heard: Heard, graph: Graph, settings: VadSettings) -> NDArray[np.bool_]:
    """The frames amid a second of whispering. Most audio fails the first test, which is free."""
    is_doubted = (heard.probabilities > _DOUBT[0]) & (heard.probabilities < _DOUBT[1])
    is_whisper = mean_around(is_doubted, _REACH) > 0.5
    frame = settings.frame_samples
    if is_whisper.any():
        evened = _even_out(heard.samples, frame)
        is_whisper &= periodicity(_centred_frames(evened, frame), _REACH) < _PITCHLESS
    if is_whisper.any():
        buzz = _even_out(voiced(evened, settings.sample_rate, frame), frame)
        is_whisper &= mean_around(FrameScorer(graph, settings).score(buzz), _REACH) >= _WHISPER
    return is_whisper


def _with_whispers(heard: Heard, graph: Graph, settings: VadSettings) -> Floats:
    """The VAD is slow to hear a whisper begin, so what is as loud within a second counts too."""
    is_whisper = _whispered(heard, graph, settings)
    if not is_whisper.any():
        return heard.probabilities
    levels = frame_levels(heard.samples, settings.frame_samples)
    is_syllable = is_whisper & (levels > mean_around(levels, _REACH))
    share = mean_around(is_syllable, 2 * _REACH)
    usual = mean_around(levels * is_syllable, 2 * _REACH) / np.maximum(share, _FAINTEST)
    is_as_loud = (usual / _AS_LOUD < levels) & (levels < usual * _AS_LOUD)
    is_whisper = mean_around(is_as_loud, _SOFT_EDGE) > 0
    raised: Floats = np.maximum(heard.probabilities, np.float32(_WHISPER) * is_whisper)
    return raised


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
