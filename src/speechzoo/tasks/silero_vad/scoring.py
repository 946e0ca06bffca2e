"""Running a VAD graph over audio that comes in pieces."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from speechzoo.batch.steps import Batching, padded, together
from speechzoo.bundle.session import Graph, OnnxGraph
from speechzoo.tasks.silero_vad.settings import VadSettings

Floats = NDArray[np.float32]

BLOCK_FRAMES = 256  # about 8 s: enough to hide the cost of a call, and still within the CPU's cache

_BATCHING = Batching(seconds=16, padding=2)
_LIVE_BATCHING = Batching(seconds=8, padding=0.2)
_NOTHING = np.zeros(0, np.float32)


def block_samples(settings: VadSettings) -> int:
    return BLOCK_FRAMES * settings.frame_samples


class FrameScorer:
    """The probability of speech in each frame of one recording, at the graph's own rate."""

    def __init__(self, graph: Graph, settings: VadSettings) -> None:
        self._graph = graph
        self._frame, self._block = settings.frame_samples, block_samples(settings)
        self._rate = settings.sample_rate
        self._state = np.zeros((1, settings.state_size), np.float32)
        self._next_state = np.zeros_like(self._state)
        self._waveform = np.zeros(self._frame, np.float32)
        self._probability = np.zeros(1, np.float32)
        self._unfinished = _NOTHING  # the start of a frame

    def whole_frames(self, samples: Floats) -> Floats:
        """The frames that these samples complete, which are to be scored next."""
        if len(self._unfinished):
            samples = np.concatenate([self._unfinished, samples])
        whole = len(samples) - len(samples) % self._frame
        if whole == len(samples):
            self._unfinished = _NOTHING
            return samples
        self._unfinished = samples[whole:].copy()  # a view would keep all the samples alive
        return samples[:whole]

    def close(self) -> Floats:
        """Score what is left of a frame."""
        return self.score(self._unfinished)

    def score(self, samples: Floats) -> Floats:
        """Score these samples at once. Zeros complete the last frame."""
        if len(samples) == self._frame and self._run_in_place:
            self._waveform[...] = samples
            self._run_in_place()
            self._state[...] = self._next_state
            return self._probability.copy()
        if len(samples) > self._block:
            starts = range(0, len(samples), self._block)
            return np.concatenate([self.score(samples[at : at + self._block]) for at in starts])
        if not len(samples):
            return _NOTHING
        item, seconds = (samples, self._state), len(samples) / self._rate
        probabilities, state = together(_score_blocks, item, seconds, _BATCHING, self._graph)
        self._state[...] = state
        return probabilities[: -(-len(samples) // self._frame)]

    @functools.cached_property
    def _run_in_place(self) -> Callable[[], None] | None:
        """For a live stream's single frames, in whose cost new arrays would show."""
        if not isinstance(self._graph, OnnxGraph):
            return None
        return self._graph.bind(
            waveform=self._waveform[None],
            lengths=np.array([self._frame], np.int64),
            state=self._state,
            probabilities=self._probability[None],
            next_state=self._next_state,
        )


def score_streams(scorers: Sequence[FrameScorer], pieces: Sequence[Floats]) -> list[Floats]:
    """Each scorer's `score` of its whole frames. Those of about one length share a run."""
    scores: dict[int, Floats] = {}
    waiting: dict[Graph, list[int]] = defaultdict(list)
    for index, (scorer, piece) in enumerate(zip(scorers, pieces, strict=True)):
        if 0 < len(piece) <= scorer._block:
            waiting[scorer._graph].append(index)
        else:
            scores[index] = scorer.score(piece)
    for graph, indices in waiting.items():
        for batch in _LIVE_BATCHING.split([len(pieces[i]) / scorers[i]._rate for i in indices]):
            chosen = [indices[place] for place in batch]
            results = _score_blocks([(pieces[i], scorers[i]._state) for i in chosen], graph)
            for index, (probabilities, state) in zip(chosen, results, strict=True):
                scorers[index]._state[...] = state
                scores[index] = probabilities[: len(pieces[index]) // scorers[index]._frame]
    return [scores[index] for index in range(len(pieces))]


def _score_blocks(
    blocks: Sequence[tuple[Floats, Floats]], graph: Graph
) -> list[tuple[Floats, Floats]]:
    """From each recording's samples and state to its padded probabilities and its next state."""
    waveform, lengths = padded([samples for samples, _ in blocks])
    state = np.concatenate([state for _, state in blocks])
    result = graph.run(waveform=waveform, lengths=lengths, state=state)
    return list(zip(result["probabilities"], result["next_state"][:, None], strict=True))
