"""Running the tokenizer's network over paragraphs: one label for each character."""

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Array
from speechzoo.tasks.stanza import patterns
from speechzoo.tasks.stanza.batching import Integers, batches
from speechzoo.tasks.stanza.lookups import PAD, Alphabet
from speechzoo.tasks.stanza.paragraphs import Paragraphs
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.settings import TokenizerSettings

INSIDE, TOKEN_END, SENTENCE_END, MULTIWORD_END, MULTIWORD_SENTENCE_END = range(5)
WINDOW = 1000

_CELLS = 4096


def ends_sentence(labels: Integers) -> NDArray[np.bool_]:
    ends: NDArray[np.bool_] = (labels == SENTENCE_END) | (labels == MULTIWORD_SENTENCE_END)
    return ends


def as_sentence_end(labels: Integers) -> Integers:
    return np.where(labels >= MULTIWORD_END, MULTIWORD_SENTENCE_END, SENTENCE_END)


class Labeller:
    def __init__(self, resources: Resources, settings: TokenizerSettings) -> None:
        self._graph = resources.graph("tokenizer")
        self._alphabet = Alphabet(settings.characters)
        self._charlms = resources.charlms(settings.charlms)
        self._flags = settings.flags
        self._reach = settings.lexicon_reach
        self._lexicon = resources.lookup("tokenize_lexicon") if self._reach else None

    def label(
        self, paragraphs: Paragraphs, resumed: NDArray[np.bool_], unfinished: NDArray[np.bool_]
    ) -> tuple[Integers, Integers]:
        """Label `paragraphs.text`, and say where each window of the network ended.

        As in the original, a short paragraph is read whole with one padding symbol after it. A
        long one is read in windows, each starting after the last sentence end of the one before.
        An `unfinished` paragraph is labelled only as far as the text to come cannot matter.
        """
        text, starts, lengths = paragraphs.text, paragraphs.starts, paragraphs.lengths
        ends = starts + lengths
        features = self._features(text, starts[~resumed], ends)
        ids = [self._alphabet.encode(text), *(lm.alphabet.encode(text) for lm in self._charlms)]
        for array in ids:
            array[ends] = PAD

        labels = np.zeros(len(text), np.int64)
        at = starts.copy()
        padded = (lengths < WINDOW) & ~resumed
        stops = np.where(unfinished, ends - 2 * WINDOW, ends)
        window_ends = []
        while len(active := np.flatnonzero(at < stops)):
            left = ends[active] - at[active]
            sizes = np.minimum(left, WINDOW)
            self._run(ids, features, at[active], sizes + padded[active], labels)
            for row in np.flatnonzero(left > WINDOW):
                start = at[active[row]]
                breaks = np.flatnonzero(ends_sentence(labels[start : start + WINDOW]))
                if len(breaks):
                    sizes[row] = breaks[-1] + 1
                labels[start + sizes[row] : start + WINDOW] = INSIDE
                window_ends.append(start + sizes[row])
            at[active] += sizes
        labels[ends] = INSIDE
        last = ends[~unfinished] - 1
        labels[last] = as_sentence_end(labels[last])
        return labels, np.array(sorted(window_ends), np.int64)

    def _features(self, text: str, starts: Integers, ends: Integers) -> NDArray[np.bool_]:
        features = np.zeros((len(text), len(self._flags) + 2 * self._reach), bool)
        for column, name in enumerate(self._flags):
            if name in patterns.PARAGRAPH_FLAGS:
                features[ends - 1 if name == "end_of_para" else starts, column] = True
            else:
                features[:, column] = patterns.flag(name, text)
        if self._lexicon:
            matches = patterns.lexicon_flags(text, self._lexicon, self._reach)
            features[:, len(self._flags) :] = matches
        features[ends] = False
        return features

    def _run(
        self,
        ids: list[Integers],
        features: NDArray[np.bool_],
        starts: Integers,
        lengths: Integers,
        labels: Integers,
    ) -> None:
        for batch in batches(lengths, _CELLS, starts):
            inputs: dict[str, Array] = {
                "characters": batch.gather(ids[0]),
                "features": batch.gather(features),
            }
            for charlm, its_ids in zip(self._charlms, ids[1:], strict=True):
                states = charlm.states(its_ids[batch.positions], batch.lengths)
                inputs["context"] = batch.pad(states)
            predicted = self._graph.run(lengths=batch.lengths, **inputs)["labels"]
            labels[batch.positions] = predicted[batch.mask]
