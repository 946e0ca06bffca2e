"""Running an encoder-decoder over words."""

from collections.abc import Sequence

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.tasks.stanza.batching import Integers, batches, lengths_of, starts_of
from speechzoo.tasks.stanza.lookups import END, START, UNKNOWN, Alphabet
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.settings import WordModelSettings

DECODE, KEEP, LOWERCASE = range(3)

_CELLS = 1024


def encode_words(alphabet: Alphabet, words: Sequence[str]) -> tuple[Integers, Integers]:
    """The words' ids laid end to end, each between a start and an end id, and their lengths."""
    ids = alphabet.encode(f" {'  '.join(words)} ")
    lengths = lengths_of(words) + 2
    starts = starts_of(lengths)
    ids[starts], ids[starts + lengths - 1] = START, END
    return ids, lengths


class Seq2Seq:
    """The graphs `<name>_encoder` and `<name>_decoder`."""

    def __init__(self, resources: Resources, name: str, settings: WordModelSettings) -> None:
        self._resources, self._name = resources, name
        self._alphabet = Alphabet(settings.characters)
        self._symbols = settings.symbols
        self._charlms = resources.charlms(settings.charlms)

    def run(
        self, words: Sequence[str], upos: Integers | None = None
    ) -> tuple[list[int], list[list[str]]]:
        """For each word its edit, and for those whose edit is `DECODE` the decoded symbols."""
        edits = np.full(len(words), DECODE)
        decoded: list[list[str]] = [[] for _ in words]
        if not words:
            return [], decoded
        ids, lengths = encode_words(self._alphabet, words)
        unseen = self._number_unseen(words, ids, lengths)
        encoder = self._resources.graph(f"{self._name}_encoder")
        for batch in batches(lengths, _CELLS):
            characters = batch.gather(ids)
            inputs: dict[str, Array] = {} if upos is None else {"upos": upos[batch.rows]}
            if self._charlms:  # the backward model, too, reads the word forwards, as trained
                text = "".join([f"\n{words[row]} " for row in batch.rows])
                states = [
                    lm.states(lm.alphabet.encode(text), batch.lengths) for lm in self._charlms
                ]
                inputs["context"] = batch.pad(np.concatenate(states, 1))
            encoded = encoder.run(characters=characters, lengths=batch.lengths, **inputs)
            if "edit" in encoded:
                edits[batch.rows] = encoded.pop("edit")
            if not (needed := edits[batch.rows] == DECODE).any():
                continue
            outputs = self._resources.graph(f"{self._name}_decoder").run(
                characters=characters[needed], **{key: x[needed] for key, x in encoded.items()}
            )
            rows = batch.rows[needed].tolist()
            for row, output in zip(rows, outputs["decoded"].tolist(), strict=True):
                symbols = self._symbols + unseen[row] if row in unseen else self._symbols
                size = output.index(END) if END in output else len(output)
                decoded[row] = [symbols[index] for index in output[:size]]
        return edits.tolist(), decoded

    def _number_unseen(
        self, words: Sequence[str], ids: Integers, lengths: Integers
    ) -> dict[int, list[str]]:
        """Give each word's unseen characters ids above the vocabulary, so they can be copied."""
        starts = starts_of(lengths)
        unseen = {}
        has_unseen = np.logical_or.reduceat(ids == UNKNOWN, starts)
        for row in np.flatnonzero(has_unseen).tolist():
            own = ids[starts[row] + 1 : starts[row] + lengths[row] - 1]
            places = np.flatnonzero(own == UNKNOWN)
            characters = [words[row][place] for place in places]
            unseen[row] = sorted(set(characters))
            numbers = {c: number for number, c in enumerate(unseen[row], len(self._symbols))}
            own[places] = [numbers[character] for character in characters]
        return unseen
