"""Running a character language model, which is most of the work in packages that have one."""

from collections.abc import Sequence

import numpy as np

from speechzoo.bundle.session import Graph
from speechzoo.tasks.stanza.batching import Floats, Integers, lengths_of, starts_of
from speechzoo.tasks.stanza.lookups import Alphabet
from speechzoo.tasks.stanza.settings import LanguageModelSettings

_CELLS = 2048
_ROWS_THAT_LAST = 0.95  # a slice ends once the rest of its rows have run out


class CharlmRunner:
    """With `single_steps`, the graph takes one character of each text at a time, as in int8."""

    def __init__(
        self, settings: LanguageModelSettings, graph: Graph, single_steps: bool = False
    ) -> None:
        self.alphabet = Alphabet(settings.characters)
        self.size = settings.size
        self._layers = settings.layers
        self._forward = settings.forward
        self._graph = graph
        self._single_steps = single_steps

    def states(self, ids: Integers, lengths: Integers, wanted: Integers | None = None) -> Floats:
        """The state after each `wanted` position (by default all) of texts laid end to end.

        All texts advance together through short slices of time, and leave the batch as they end.
        So little is spent on padding, and memory does not grow with a text's length.
        """
        wanted = np.arange(len(ids)) if wanted is None else wanted
        slots = np.full(len(ids), -1)
        slots[wanted] = np.arange(len(wanted))
        result = np.empty((len(wanted), self.size), np.float32)

        order = np.argsort(-lengths, kind="stable")
        at = starts_of(lengths)[order]
        left = lengths[order]
        hidden = cell = np.zeros((self._layers, len(order), self.size), np.float32)
        resume = 0
        while rows := int(np.count_nonzero(left > 0)):
            at, left = at[:rows], left[:rows]
            steps = self._slice_length(left)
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
            hidden, cell = outputs["next_hidden"], outputs["next_cell"]
            resume = 1
            at, left = at + steps, left - steps
        return result

    def word_states(self, sentences: Sequence[Sequence[str]]) -> Floats:
        """For each word, the state at the space that follows it in the direction of reading."""
        if not self._forward:
            sentences = [[word[::-1] for word in reversed(words)] for words in reversed(sentences)]
        texts = [f"\n{' '.join(words)} " for words in sentences]
        sizes = lengths_of([word for words in sentences for word in words])
        newlines_before = np.repeat(np.arange(len(sentences)), lengths_of(sentences))
        spaces = np.cumsum(sizes + 1) + newlines_before
        ids = self.alphabet.encode("".join(texts))
        return self.states(ids, lengths_of(texts), spaces if self._forward else spaces[::-1])

    def _slice_length(self, left: Integers) -> int:
        """How many characters to read next, of texts that have so many `left`, longest first."""
        if self._single_steps:
            return 1
        common_to_most = int(left[int(len(left) * _ROWS_THAT_LAST)])
        return min(common_to_most, max(2, _CELLS // len(left)))
