"""Expanding multi-word tokens: *du* into *de le*, *don't* into *do n't*."""

from collections.abc import Sequence

import numpy as np

from speechzoo.tasks.stanza.batching import batches
from speechzoo.tasks.stanza.document import Token, Word
from speechzoo.tasks.stanza.limits import LONGEST_WORD
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.seq2seq import Seq2Seq, encode_words
from speechzoo.tasks.stanza.tables import Alphabet

_CELLS = 2048


class Expander:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._config = config = resources.config("mwt")
        self._dictionary = resources.table("mwt_dictionary")
        self._alphabet = Alphabet(config.get("characters", {}))
        self._seq2seq = Seq2Seq(resources, "mwt", config) if config["kind"] == "seq2seq" else None

    def expand(self, tokens: Sequence[Token]) -> None:
        """Replace the words of each token, unless it turns out to be one word after all."""
        forms = dict.fromkeys(token.text for token in tokens if len(token.text) <= LONGEST_WORD)
        found = {form: self._look_up(form) for form in forms}
        unknown = [form for form, expansion in found.items() if expansion is None]
        found.update(zip(unknown, self._predict(unknown), strict=True))
        pieces = {form: [p for p in (text or "").split(" ") if p] for form, text in found.items()}
        for token in tokens:
            if len(words := pieces.get(token.text, ())) > 1:
                token.words = _place(words, token)

    def _look_up(self, form: str) -> str | None:
        expansion: str | None = self._dictionary.get(form)
        if expansion is None and (lower := self._dictionary.get(form.lower())):
            if form.isupper():
                expansion = lower.upper()
            elif form[0].isupper() and form[1:].islower():
                expansion = lower[0].upper() + lower[1:]
        return expansion

    def _predict(self, forms: list[str]) -> list[str]:
        """Each form's words, joined by spaces."""
        if not forms or self._config["kind"] == "dictionary":
            return forms
        if self._seq2seq:  # reserved symbols, the only ones longer than a character, are left out
            return ["".join(s for s in row if len(s) == 1) for row in self._seq2seq.run(forms)[1]]
        ids, lengths = encode_words(self._alphabet, forms)
        cuts = np.zeros(len(ids), np.int64)
        graph = self._resources.graph("mwt_classifier")
        for batch in batches(lengths, _CELLS):
            outputs = graph.run(characters=batch.gather(ids), lengths=batch.lengths)
            cuts[batch.positions] = outputs["cuts"][batch.mask]
        return [
            "".join(" " * cut + c for cut, c in zip(own[1:-1].tolist(), form, strict=True))
            for form, own in zip(forms, np.split(cuts, np.cumsum(lengths)[:-1]), strict=True)
        ]


def _place(pieces: Sequence[str], token: Token) -> list[Word]:
    """Words have offsets only if together they spell the token."""
    words, at = [], 0
    for piece in pieces:
        at += token.text.startswith(" ", at)
        if not token.text.startswith(piece, at):
            break
        words.append(Word(0, piece, token.start_char + at, token.start_char + at + len(piece)))
        at += len(piece)
    if len(words) == len(pieces) and at == len(token.text):
        return words
    return [Word(0, piece, None, None) for piece in pieces]
