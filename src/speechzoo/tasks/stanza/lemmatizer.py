"""Lemmas: from the dictionary, else from the network, unless a contextual classifier knows best."""

from collections.abc import Sequence

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.tasks.stanza.batching import Integers, batches, groups, ranges, starts_of
from speechzoo.tasks.stanza.lookups import UNKNOWN, Lookup
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.seq2seq import KEEP, LOWERCASE, Seq2Seq
from speechzoo.tasks.stanza.settings import ContextualSettings, LemmatizerSettings

ANY_TAG = "*"

_GROUP_WORDS = 4096
_CELLS = 1024

Pair = tuple[str, str | None]
"""A word and its UPOS."""


class Lemmatizer:
    def __init__(self, resources: Resources) -> None:
        self._settings = settings = resources.settings("lemma", LemmatizerSettings)
        self._dictionary: Lookup[dict[str | None, str]] = resources.lookup("lemma_dictionary")
        has_network = settings.kind == "seq2seq"
        self._seq2seq = Seq2Seq(resources, "lemma", settings) if has_network else None
        self._classifiers = [ContextualLemmatizer(resources, each) for each in settings.contextual]

    def lemmatize(
        self, words: Sequence[str], upos: Sequence[str | None], lengths: Integers
    ) -> list[str]:
        """The lemmas, for sentences of the given lengths laid end to end."""
        pairs = list(zip(words, upos, strict=True))
        found = self._out_of_context(list(dict.fromkeys(pairs)))
        lemmas = [found[pair] for pair in pairs]
        for classifier in reversed(self._classifiers):  # so the first has the last word
            if targets := set(filter(classifier.applies_to, found)):
                places = np.flatnonzero([pair in targets for pair in pairs])
                chosen = classifier.choose(pairs, lengths, places)
                for place, lemma in zip(places.tolist(), chosen, strict=True):
                    lemmas[place] = lemma
        return lemmas

    def _out_of_context(self, pairs: Sequence[Pair]) -> dict[Pair, str]:
        found, unknown = {}, []
        for pair in pairs:
            word, tag = self._as_read(pair[0]), pair[1]
            by_tag = self._dictionary.get(word, None)
            lemma = by_tag.get(tag, by_tag.get(ANY_TAG)) if by_tag else None
            if lemma is None:
                unknown.append(pair)
            found[pair] = word if lemma is None else lemma or "_"
        if self._seq2seq:
            found.update(zip(unknown, self._predict(self._seq2seq, unknown), strict=True))
        return found

    def _as_read(self, word: str) -> str:
        return word.lower() if self._settings.caseless else word

    def _predict(self, seq2seq: Seq2Seq, pairs: Sequence[Pair]) -> list[str]:
        tags, ids = self._settings.tags, None
        if tags is not None:
            ids = np.array([tags.get(tag or "_", UNKNOWN) for _, tag in pairs], np.int64)
        edits, decoded = seq2seq.run([self._as_read(word) for word, _ in pairs], ids)
        lemmas = []
        for (word, _), edit, symbols in zip(pairs, edits, decoded, strict=True):
            if edit == KEEP:
                lemma = word
            elif edit == LOWERCASE:
                lemma = word.lower()
            else:
                lemma = "".join(symbols)
            never_ended = bool(symbols) and len(lemma) >= self._settings.steps
            lemmas.append(word if not lemma or never_ended or "<UNK>" in lemma else lemma)
        return lemmas


class ContextualLemmatizer:
    """Reads whole sentences, to choose the lemmas of a few ambiguous words."""

    def __init__(self, resources: Resources, settings: ContextualSettings) -> None:
        self._resources = resources
        self._settings = settings

    def applies_to(self, pair: Pair) -> bool:
        word, tag = pair
        return tag in self._settings.target_upos and word.lower() in self._settings.target_words

    def choose(self, pairs: Sequence[Pair], lengths: Integers, places: Integers) -> list[str]:
        """The lemma at each of `places`, in sentences of the given lengths laid end to end."""
        graph = self._resources.graph(self._settings.name)
        starts = starts_of(lengths)
        needed = np.unique(np.searchsorted(starts, places, "right") - 1)
        starts, lengths = starts[needed], lengths[needed]
        chosen = np.zeros(len(pairs), np.int64)
        for group in groups(lengths.tolist(), _GROUP_WORDS):
            positions = ranges(starts[group], lengths[group])
            inputs = self._inputs([pairs[at] for at in positions.tolist()], lengths[group])
            for batch in batches(lengths[group], _CELLS):
                padded = {key: batch.gather(array) for key, array in inputs.items()}
                outputs = graph.run(lengths=batch.lengths, **padded)
                chosen[positions[batch.positions]] = outputs["lemmas"][batch.mask]
        return [self._settings.lemmas[index] for index in chosen[places].tolist()]

    def _inputs(self, pairs: Sequence[Pair], lengths: Integers) -> dict[str, Array]:
        """The graph's inputs for each word, before padding."""
        resources, settings = self._resources, self._settings
        known: Lookup[int] = resources.lookup(settings.name)
        words = [word for word, _ in pairs]
        tags = [settings.tags.get(tag or "", settings.unknown_tag) for _, tag in pairs]
        inputs: dict[str, Array] = {
            "vectors": resources.vectors(settings.vectors, words),
            "words": np.array([known.get(word.lower(), settings.unknown_word) for word in words]),
            "upos": np.array(tags),
        }
        if charlms := resources.charlms(settings.charlms):
            spans = zip(starts_of(lengths), lengths, strict=True)
            sentences = [words[start : start + length] for start, length in spans]
            inputs["context"] = np.hstack([charlm.word_states(sentences) for charlm in charlms])
        return inputs
