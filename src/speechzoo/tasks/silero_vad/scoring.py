"""Running the VAD graph over a recording, block by block."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Graph

Floats = NDArray[np.float32]

BLOCK_FRAMES = 256  # about 8 s: enough to hide the cost of a call, and still within the CPU's cache


def block_samples(settings: Mapping[str, Any]) -> int:
    return BLOCK_FRAMES * int(settings["frame_samples"])


def score_blocks(
    graph: Graph, settings: Mapping[str, Any], blocks: Iterable[Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """Each block with its frames' probabilities. All but the last must hold whole frames."""
    state = np.zeros((1, settings["state_size"]), np.float32)
    for block in blocks:
        result = graph.run(waveform=block[None], lengths=np.array([len(block)]), state=state)
        state = result["next_state"]
        yield block, result["probabilities"][0]
