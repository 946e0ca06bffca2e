"""Running the two graphs: the encoder once for each window, and the decoder once for each token."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from speechzoo.audio.decoder import Samples
from speechzoo.bundle.session import Array, Graph


@dataclass(frozen=True)
class Encoded:
    """A batch of windows, as the keys and values to which the decoder attends."""

    arrays: dict[str, Array]

    @classmethod
    def of(cls, encoder: Graph, windows: Sequence[Samples]) -> Self:
        """One window at a time: together they would be no faster, and take more memory."""
        batch: dict[str, Array] = {}
        for row, samples in enumerate(windows):
            arrays = encoder.run(waveform=samples[None], lengths=[len(samples)])
            if len(windows) == 1:
                return cls(arrays)
            for name, array in arrays.items():
                if name not in batch:
                    batch[name] = np.empty((len(windows), *array.shape[1:]), array.dtype)
                batch[name][row] = array[0]
        return cls(batch)

    @property
    def frame_count(self) -> int:
        return int(self.arrays["audio_values_0"].shape[2])

    def row(self, row: int) -> Self:
        return type(self)({name: array[row : row + 1] for name, array in self.arrays.items()})

    def rows(self, rows: Sequence[int]) -> Self:
        return type(self)({name: array[list(rows)] for name, array in self.arrays.items()})

    def frames(self, frames: Sequence[int]) -> Self:
        """The same windows, of which the decoder is to hear only these frames."""
        indices = np.array(frames, np.intp)
        return type(self)(
            {
                name: array.take(indices, axis=3 if "keys" in name else 2)
                for name, array in self.arrays.items()
            }
        )


class Steps:
    """The decoder on one batch, with its cache of the tokens so far."""

    def __init__(self, decoder: Graph, audio: Encoded) -> None:
        self._decoder = decoder
        self._audio = audio
        nothing = audio.frames([]).arrays
        self._past = {name.replace("audio", "past"): array for name, array in nothing.items()}

    def take(self, tokens: ArrayLike, wanted: ArrayLike = ()) -> tuple[Array, Array]:
        """`[batch, tokens]` -> the next logits, and these tokens' `alignment`.

        The logits are exact for the likeliest tokens and the `wanted` ones, and otherwise rough.
        """
        memories = self._audio.arrays | self._past
        result = self._decoder.run(tokens=tokens, wanted=np.array(wanted, np.int64), **memories)
        self._past = {name: result[name.replace("past", "present")] for name in self._past}
        return result["logits"], result["alignment"]

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with only these rows of the batch."""
        self._audio = self._audio.rows(rows)
        self._past = {name: array[list(rows)] for name, array in self._past.items()}


@dataclass(frozen=True)
class WithoutShortlist:
    """The decoder of an early bundle, which has no input `wanted`."""

    graph: Graph

    def run(self, /, **arrays: ArrayLike) -> dict[str, Array]:
        del arrays["wanted"]
        return self.graph.run(**arrays)


def softmax(scores: Array) -> Array:
    """Along the last axis."""
    weights: Array = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
