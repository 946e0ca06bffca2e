"""Lemmas: from the dictionary, else from the network, unless a contextual classifier knows best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from speechzoo.tasks.stanza.batching import Integers, batches, groups, ranges, starts_of
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.seq2seq import KEEP, LOWERCASE, Seq2Seq
from speechzoo.tasks.stanza.tables import UNKNOWN

ANY_TAG = "*"

_GROUP_WORDS = 4096
_CELLS = 1024

Pair = tuple[str, str | None]


class Lemmatizer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._config = config = resources.config("lemma")
        self._dictionary = resources.table("lemma_dictionary")
        self._seq2seq = Seq2Seq(resources, "lemma", config) if config["kind"] == "seq2seq" else None

    def lemmatize(
        self, words: Sequence[str], upos: Sequence[str | None], lengths: Integers
    ) -> list[str]:
        """The lemmas, for sentences of the given lengths laid end to end."""
        pairs = list(zip(words, upos, strict=True))
        found: dict[Pair, str] = {}
        unknown = []
        for pair in dict.fromkeys(pairs):
            word = self._as_read(pair[0])
            entry = self._dictionary.get(word, {})
            if (lemma := entry.get(pair[1], entry.get(ANY_TAG))) is None:
                unknown.append(pair)
            found[pair] = word if lemma is None else lemma or "_"
        if self._seq2seq:
            found.update(zip(unknown, self._predict(self._seq2seq, unknown), strict=True))
        lemmas = [found[pair] for pair in pairs]
        for classifier in reversed(self._config["contextual"]):  # so the first has the last word
            targets = {
                (word, tag)
                for word, tag in found
                if tag in classifier["target_upos"] and word.lower() in classifier["target_words"]
            }
            if targets:
                places = np.flatnonzero([pair in targets for pair in pairs])
                chosen = self._classify(classifier, pairs, lengths, places)
                for place in places.tolist():
                    lemmas[place] = classifier["lemmas"][chosen[place]]
        return lemmas

    def _as_read(self, word: str) -> str:
        return word.lower() if self._config["caseless"] else word

    def _predict(self, seq2seq: Seq2Seq, pairs: Sequence[Pair]) -> list[str]:
        tags, ids = self._config["tags"], None
        if tags is not None:
            ids = np.array([tags.get(tag or "_", UNKNOWN) for _, tag in pairs], np.int64)
        edits, decoded = seq2seq.run([self._as_read(word) for word, _ in pairs], ids)
        lemmas = []
        for (word, _), edit, symbols in zip(pairs, edits, decoded, strict=True):
            lemma = (
                word if edit == KEEP else word.lower() if edit == LOWERCASE else "".join(symbols)
            )
            ran_on = bool(symbols) and len(lemma) >= self._config["steps"]
            lemmas.append(word if not lemma or ran_on or "<UNK>" in lemma else lemma)
        return lemmas

    def _classify(
        self,
        classifier: Mapping[str, Any],
        pairs: Sequence[Pair],
        lengths: Integers,
        places: Integers,
    ) -> Integers:
        """The classifier's choice at each word of the sentences that hold one of ``places``."""
        resources, name = self._resources, classifier["name"]
        known, charlms = resources.table(name), resources.charlms(classifier["charlms"])
        starts = starts_of(lengths)
        needed = np.unique(np.searchsorted(starts, places, "right") - 1)
        starts, lengths = starts[needed], lengths[needed]
        chosen = np.zeros(len(pairs), np.int64)
        for group in groups(lengths.tolist(), _GROUP_WORDS):
            positions = ranges(starts[group], lengths[group])
            words, upos = zip(*[pairs[position] for position in positions.tolist()], strict=True)
            inputs = {
                "vectors": resources.vectors(classifier["vectors"], words),
                "words": np.array(
                    [known.get(w.lower(), classifier["unknown_word"]) for w in words]
                ),
                "upos": np.array(
                    [classifier["tags"].get(t, classifier["unknown_tag"]) for t in upos]
                ),
            }
            if charlms:
                spans = zip(starts_of(lengths[group]), lengths[group], strict=True)
                sentences = [words[start : start + length] for start, length in spans]
                inputs["context"] = np.hstack([lm.word_states(sentences) for lm in charlms])
            for batch in batches(lengths[group], _CELLS):
                padded = {key: batch.gather(array) for key, array in inputs.items()}
                outputs = resources.graph(name).run(lengths=batch.lengths, **padded)
                chosen[positions[batch.positions]] = outputs["lemmas"][batch.mask]
        return chosen
