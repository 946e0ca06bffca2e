"""Running a VAD graph over audio that comes in pieces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechzoo.batch.steps import Batching, padded, together
from speechzoo.bundle.session import Graph
from speechzoo.tasks.silero_vad.settings import VadSettings

Floats = NDArray[np.float32]

BLOCK_FRAMES = 256  # about 8 s: enough to hide the cost of a call, and still within the CPU's cache

_BATCHING = Batching(seconds=16, padding=2)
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
        self._unfinished = _NOTHING  # the start of a frame

    def push(self, samples: Floats) -> Floats:
        """Score the frames that these samples complete."""
        if len(self._unfinished):
            samples = np.concatenate([self._unfinished, samples])
        whole = len(samples) - len(samples) % self._frame
        self._unfinished = samples[whole:].copy()  # a view would keep all the samples alive
        return self.score(samples[:whole])

    def close(self) -> Floats:
        """Score what is left of a frame."""
        return self.score(self._unfinished)

    def score(self, samples: Floats) -> Floats:
        """Score these samples at once. Zeros complete the last frame."""
        if len(samples) > self._block:
            starts = range(0, len(samples), self._block)
            return np.concatenate([self.score(samples[at : at + self._block]) for at in starts])
        if not len(samples):
            return _NOTHING
        item, seconds = (samples, self._state), len(samples) / self._rate
        probabilities, self._state = together(_score_blocks, item, seconds, _BATCHING, self._graph)
        return probabilities[: -(-len(samples) // self._frame)]


def _score_blocks(
    blocks: Sequence[tuple[Floats, Floats]], graph: Graph
) -> list[tuple[Floats, Floats]]:
    """From each recording's samples and state to its padded probabilities and its next state."""
    waveform, lengths = padded([samples for samples, _ in blocks])
    state = np.concatenate([state for _, state in blocks])
    result = graph.run(waveform=waveform, lengths=lengths, state=state)
    return list(zip(result["probabilities"], result["next_state"][:, None], strict=True))
