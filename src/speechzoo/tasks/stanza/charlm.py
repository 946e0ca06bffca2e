"""Running a character language model, which is most of the work in packages that have one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Graph
from speechzoo.tasks.stanza.batching import Integers, lengths_of, starts_of
from speechzoo.tasks.stanza.tables import Alphabet

_CELLS = 2048
_ROWS_THAT_LAST = 0.95  # a slice ends once the rest of its rows have run out


class CharacterLanguageModel:
    def __init__(self, config: Mapping[str, Any], graph: Graph) -> None:
        self.alphabet = Alphabet(config["characters"])
        self.size: int = config["size"]
        self._layers, self._forward, self._graph = config["layers"], config["forward"], graph

    def states(
        self, ids: Integers, lengths: Integers, wanted: Integers | None = None
    ) -> NDArray[np.float32]:
        """The state after each ``wanted`` position (by default all) of texts laid end to end.

        All texts advance together through short slices of time, and leave the batch as they end.
        So little is spent on padding, and memory does not grow with a text's length.
        """
        wanted = np.arange(len(ids)) if wanted is None else wanted
        slots = np.full(len(ids), -1)
        slots[wanted] = np.arange(len(wanted))
        result = np.empty((len(wanted), self.size), np.float32)

        order = np.argsort(-lengths, kind="stable")
        at, left = starts_of(lengths)[order], lengths[order]
        hidden = cell = np.zeros((self._layers, len(order), self.size), np.float32)
        resume = 0
        while rows := int(np.count_nonzero(left > 0)):
            steps = min(int(left[int(rows * _ROWS_THAT_LAST)]), max(2, _CELLS // rows))
            at, left = at[:rows], left[:rows]
            positions = at[:, None] + np.arange(steps)
            outputs = self._graph.run(
                characters=ids.take(positions, mode="clip"),
                lengths=np.minimum(left, steps),
                resume=resume,
                hidden=hidden[:, :rows],
                cell=cell[:, :rows],
            )
            slot = slots.take(positions, mode="clip")
            keep = (slot >= 0) & (np.arange(steps) < left[:, None])
            result[slot[keep]] = outputs["states"][keep]
            hidden, cell, resume = outputs["next_hidden"], outputs["next_cell"], 1
            at, left = at + steps, left - steps
        return result

    def word_states(self, sentences: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        """For each word, the state at the space that follows it in the direction of reading."""
        if not self._forward:
            sentences = [[word[::-1] for word in reversed(words)] for words in reversed(sentences)]
        texts = [f"\n{' '.join(words)} " for words in sentences]
        sizes = lengths_of([word for words in sentences for word in words])
        newlines_before = np.repeat(np.arange(len(sentences)), lengths_of(sentences))
        spaces = np.cumsum(sizes + 1) + newlines_before
        ids = self.alphabet.encode("".join(texts))
        return self.states(ids, lengths_of(texts), spaces if self._forward else spaces[::-1])
