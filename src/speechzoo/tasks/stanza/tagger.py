"""UPOS, XPOS and features for the words of sentences."""

import re
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle.session import Array
from speechzoo.tasks.stanza.batching import (
    Floats,
    Integers,
    batches,
    groups,
    lengths_of,
    ranges,
    starts_of,
)
from speechzoo.tasks.stanza.lookups import UNKNOWN, Alphabet, Lookup
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.settings import ColumnSettings, TaggerSettings

Tags = list[str | None]

_QUESTION_MARKS = "?？︖﹖⁇"
_MARKS = re.compile(f"[{_QUESTION_MARKS}!！︕﹗‼]{{2,}}")
_GROUP_WORDS = 4096  # whose language model states are held at once
_SENTENCE_CELLS = 768
_SPELLING_CELLS = 1024


class Tagger:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._settings = settings = resources.settings("pos", TaggerSettings)
        self._words: Lookup[int] = resources.lookup("pos_words")
        self._alphabet = Alphabet(settings.characters) if settings.characters else None
        self._charlms = resources.charlms(settings.charlms)

    def tag(self, words: Sequence[str], lengths: Integers) -> tuple[Tags, Tags, Tags]:
        """The three columns, for sentences of the given lengths laid end to end."""
        settings = self._settings
        upos = np.empty(len(words), np.int64)
        values = {
            "xpos": np.empty((len(words), len(settings.xpos.slots)), np.int32),
            "feats": np.empty((len(words), len(settings.feats.slots)), np.int32),
        }
        heads = self._resources.graph("tag_heads")
        for positions, scores, states in self.read(words, lengths):
            upos[positions] = tags = scores.argmax(1)
            for tag in np.flatnonzero(np.bincount(tags)):
                rows = np.flatnonzero(tags == tag)
                for column, ids in heads.run(states=states[rows], upos=tag).items():
                    values[column][positions[rows]] = ids
        return (
            [settings.upos[tag] for tag in upos.tolist()],
            _spell_out(values["xpos"], settings.xpos),
            _spell_out(values["feats"], settings.feats),
        )

    def read(
        self, words: Sequence[str], lengths: Integers
    ) -> Iterator[tuple[Integers, Floats, Floats]]:
        """For one group of sentences at a time: its words' positions, UPOS scores and states."""
        numbers: dict[str, int] = {}  # of the distinct words
        distinct = np.array([numbers.setdefault(word, len(numbers)) for word in words])
        forms = [_simplify(word) for word in numbers]
        keys = map(str.lower, forms) if self._settings.lowercase else forms
        ids = np.array([self._words.get(key, UNKNOWN) for key in keys])
        tables = self._word_features(forms)

        graph = self._resources.graph("tagger")
        order = np.argsort(-lengths, kind="stable")
        starts, lengths = starts_of(lengths)[order], lengths[order]
        for group in groups(lengths.tolist(), _GROUP_WORDS):
            positions = ranges(starts[group], lengths[group])
            own = distinct[positions]
            blocks = [table[own] for table in tables]
            if self._charlms:
                split = np.split(own, np.cumsum(lengths[group])[:-1])
                sentences = [[forms[number] for number in row.tolist()] for row in split]
                blocks += [charlm.word_states(sentences) for charlm in self._charlms]
            places, scores, states = [], [], []
            for batch in batches(lengths[group], _SENTENCE_CELLS):
                inputs: dict[str, Array] = {"words": batch.pad(ids[own[batch.positions]])}
                if blocks:
                    cells = np.concatenate([block[batch.positions] for block in blocks], 1)
                    inputs["features"] = batch.pad(cells)
                outputs = graph.run(lengths=batch.lengths, **inputs)
                places.append(positions[batch.positions])
                scores.append(outputs["upos_scores"][batch.mask])
                states.append(outputs["states"][batch.mask])
            yield np.concatenate(places), np.concatenate(scores), np.concatenate(states)

    def _word_features(self, forms: Sequence[str]) -> list[Floats]:
        """What does not depend on the sentence, once for each distinct word."""
        tables = []
        if self._settings.vectors:
            tables.append(self._resources.vectors(self._settings.vectors, forms))
        if self._alphabet:
            ids, graph = self._alphabet.encode("".join(forms)), self._resources.graph("spelling")
            rows, spellings = [], []
            for batch in batches(lengths_of(forms), _SPELLING_CELLS):
                outputs = graph.run(characters=batch.gather(ids), lengths=batch.lengths)
                rows.append(batch.rows)
                spellings.append(outputs["spelling"])
            tables.append(np.concatenate(spellings)[np.argsort(np.concatenate(rows))])
        return tables


def _simplify(word: str) -> str:
    """A run of question and exclamation marks is read as one mark of its first kind."""
    if _MARKS.fullmatch(word):
        return "?" if word[0] in _QUESTION_MARKS else "!"
    return word


def _spell_out(values: NDArray[np.int32], column: ColumnSettings) -> Tags:
    """Join each word's slots into a tag, once for each distinct combination."""
    row_as_bytes = np.dtype((np.void, values.shape[1] * values.itemsize))
    keys = cast(list[bytes], values.view(row_as_bytes).ravel().tolist())
    tags = {}
    for key in set(keys):
        ids = np.frombuffer(key, np.int32).tolist()
        parts = [slot[index] for slot, index in zip(column.slots, ids, strict=True)]
        tag = column.separator.join(part for part in parts if part is not None)
        tags[key] = None if tag in ("", "_") else tag
    return [tags[key] for key in keys]
